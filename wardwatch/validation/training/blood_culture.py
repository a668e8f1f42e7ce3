"""Training the blood culture forecast.

Cases are few, so nobody is set aside for tuning: hyperparameters, calibration and thresholds all
come from patient-grouped folds of the training and tuning stays together.
"""

from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta, Struct
from sklearn.isotonic import isotonic_regression

from wardwatch.clinical.arrays import Bools, Floats
from wardwatch.errors import WardwatchError
from wardwatch.models.blood_culture import FEATURES, LABS, TREES, BloodCultureSettings
from wardwatch.models.bundle import Bundle
from wardwatch.models.calibration import fit_line
from wardwatch.models.metrics import auroc, log_losses
from wardwatch.models.profile import Calibration, logistic, logit
from wardwatch.validation.training import blood_culture_report as report
from wardwatch.validation.training.blood_culture_fit import (
    SPACE,
    START,
    Cultures,
    fit_cultures,
    gather_cultures,
    out_of_fold,
)
from wardwatch.validation.training.run import Run
from wardwatch.validation.training.tuning import tune

LEAST_CASES = 25  # patients with a positive culture, and with a negative one
WATCH_SHARE, ALERT_SHARE = 0.15, 0.03  # of cultures lie above these thresholds
NEVER_URGENT = 0.999  # someone already suspects the infection
ISOTONIC_BINS = 20


class Options(Struct):
    calibration: Literal["platt", "isotonic"] = "platt"
    tuning_seconds: Annotated[float, Meta(ge=0)] = 120


def train(run: Run) -> None:
    options = run.options(Options)
    run.say("Replaying the stays")
    cultures = gather_cultures(run.histories("train", "tune"))
    _check(cultures)

    def loss(parameters: dict[str, Any]) -> float:
        margins = out_of_fold(cultures, parameters, run.seed)
        slope, intercept = fit_line(margins, cultures.grew)
        return float(log_losses(cultures.grew, logistic(slope * margins + intercept)).mean())

    run.say("Tuning")
    parameters = tune(loss, START, SPACE, options.tuning_seconds, run.seed)
    run.say("Fitting the trees")
    margins = out_of_fold(cultures, parameters, run.seed)
    platt = fit_line(margins, cultures.grew)
    if platt[0] <= 0:
        raise WardwatchError("the model is no better than chance across the folds")
    isotonic = _isotonic(margins, cultures.grew)
    settings, (slope, intercept) = (
        (BloodCultureSettings(), platt) if options.calibration == "platt" else (isotonic, (1, 0))
    )
    data = {
        "sources": [source.name for source in run.sources],
        "credit": run.credit,
        "cultures": len(margins),
        "positive": int(cultures.grew.sum()),
        "out_of_fold_auroc": auroc(cultures.grew, margins),
        "calibration": options.calibration,
        "parameters": parameters,
        "absent": [
            feature.name.removesuffix(".last")
            for feature, column in zip(FEATURES, cultures.features().T, strict=True)
            if np.isnan(column).all()
        ],
    }
    files = {TREES: fit_cultures(cultures, parameters, run.seed)}
    bundle = Bundle.assemble("blood_culture", [f.name for f in FEATURES], settings, files, data)
    risks = logistic(slope * settings.curve(margins) + intercept).clip(max=NEVER_URGENT)
    watch, alert = np.quantile(risks, [1 - WATCH_SHARE, 1 - ALERT_SHARE]).tolist()
    bundle.manifest.profiles["default"] = Calibration(
        model=bundle.manifest.version,
        slope=slope,
        intercept=intercept,
        watch=watch,
        alert=alert,
        urgent=NEVER_URGENT,
    )

    run.say("Testing on the patients kept back")
    test = gather_cultures(run.histories("test"))
    if len(np.unique(test.grew)) < 2:
        raise WardwatchError("only one class: the test part needs positive and negative cultures")
    curves = {"Platt": lambda m: platt[0] * m + platt[1], "Isotonic": isotonic.curve}
    bundle.manifest.figures = report.figures(bundle, cultures, test, curves, run.seed)
    run.write(bundle, report.card(bundle.manifest))


def _check(cultures: Cultures) -> None:
    if not cultures.grew.size:
        raise WardwatchError(
            "absent inputs: no stay has both a `blood_culture_drawn` reading and a "
            "`blood_culture` outcome"
        )
    if np.isnan(cultures.features()[:, : len(LABS)]).all():
        raise WardwatchError("absent inputs: no laboratory result precedes any culture")
    positive, negative = (len(set(cultures.patient[cultures.grew == y])) for y in (True, False))
    if min(positive, negative) < LEAST_CASES:
        cause = "too few events" if positive and negative else "only one class"
        raise WardwatchError(
            f"{cause}: {positive} training patients have a positive culture and {negative} a "
            f"negative one, and {LEAST_CASES} of each are needed"
        )


def _isotonic(margins: Floats, grew: Bools) -> BloodCultureSettings:
    """Through bins of equal size, or the one highest case would make a risk of 100 %."""
    bins = np.array_split(np.argsort(margins), ISOTONIC_BINS)
    rates = isotonic_regression([(grew[rows].sum() + 0.5) / (len(rows) + 1) for rows in bins])
    return BloodCultureSettings([float(margins[b].mean()) for b in bins], logit(rates).tolist())
