"""Training the sepsis forecast.

Long stays in research cohorts are mostly septic, by selection. So that the models gain nothing by
telling the time, both are trained against the log-odds of the hour's base rate as a fixed offset.
"""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch
from msgspec.structs import replace
from torch.nn.functional import binary_cross_entropy_with_logits

from wardwatch.clinical.arrays import Bools, Floats
from wardwatch.clinical.concepts import VITALS
from wardwatch.errors import WardwatchError
from wardwatch.models.bundle import Bundle
from wardwatch.models.calibration import base_log_odds, fit_line, most_useful_threshold
from wardwatch.models.engines import Trees
from wardwatch.models.features import Scaler
from wardwatch.models.frame import COLUMN
from wardwatch.models.kalman import learn_kalman
from wardwatch.models.mamba import Mamba
from wardwatch.models.metrics import LAST_HOUR, LEAD_HOURS, flag_gain
from wardwatch.models.profile import Calibration, logistic, logit
from wardwatch.models.sepsis import NETWORK, TREES, SepsisSettings
from wardwatch.models.sepsis_inputs import FEATURES, HOURLY_FEATURES, SepsisInputs
from wardwatch.simulator.history import History
from wardwatch.validation.training import sepsis_report
from wardwatch.validation.training.gather import Hours, gather
from wardwatch.validation.training.habits import elsewhere
from wardwatch.validation.training.networks import export_step, fit_network, run_network
from wardwatch.validation.training.run import Run
from wardwatch.validation.training.splits import part_of
from wardwatch.validation.training.trees import fit_trees

ROUNDS, EPOCHS = 500, 6
WELL_SHARE = 0.25  # of never-septic stays are drawn for each epoch, and weighted back up
NETWORK_SHARE = 0.25
KALMAN_STAYS = 1000
COPIED_SHARE = 0.3  # of training stays are seen again, as another ward would have charted them
ALERT_SHARE, URGENT_SHARE = 0.04, 0.01  # of never-septic hours lie above these thresholds
LEAST_CASES = {"train": 20, "tune": 5}


@dataclass(frozen=True)
class Examples:
    """The training and tuning hours."""

    hours: Hours
    after_onset: Floats  # hours; NaN for a stay that is never septic
    training: Bools
    base: Floats  # log-odds by hour of stay

    @property
    def labels(self) -> Bools:
        return self.after_onset >= -LEAD_HOURS

    @property
    def offset(self) -> Floats:
        return np.take(self.base, self.hours.hour - 1, mode="clip").astype(np.float32)


def train(run: Run) -> None:
    torch.manual_seed(run.seed)
    run.say("Learning the Kalman filter's noise")
    vitals = [COLUMN[code] for code in VITALS]
    sample = gather(islice(run.histories("train"), KALMAN_STAYS), lambda f, _: f.values[:, vitals])
    inputs = SepsisInputs(kalman := learn_kalman(sample.padded(48)))

    run.say("Replaying the stays")
    examples, cases = _examples(run, inputs)
    run.say("Fitting the trees")
    trees = _fit_trees(examples, slice(None), run.seed)
    run.say("Fitting the Mamba")
    scaler, mamba, outputs = _fit_mamba(examples, run.seed)

    settings = SepsisSettings(
        kalman, scaler, NETWORK_SHARE, float(outputs[examples.training].mean())
    )
    files = {TREES: trees, NETWORK: export_step(mamba, len(HOURLY_FEATURES))}
    data = {"sources": [source.name for source in run.sources], "credit": run.credit, **cases}
    bundle = Bundle.assemble("sepsis", [f.name for f in FEATURES], settings, files, data)
    tuning = examples.hours.where(~examples.training)
    combined = (1 - NETWORK_SHARE) * Trees(trees)(tuning.features)
    combined += NETWORK_SHARE * outputs[~examples.training]
    bundle.manifest.profiles = _profiles(bundle.manifest.version, examples, combined)

    run.say("Fitting trees without the Kalman filter, to compare")
    unfiltered = [i for i, feature in enumerate(FEATURES) if "kalman" not in feature.name]
    plain = Trees(_fit_trees(examples, unfiltered, run.seed))
    parts: dict[str, Callable[[Hours], Floats]] = {
        "Trees without the Kalman filter": lambda hours: plain(hours.features[:, unfiltered]),
        "Trees": lambda hours: Trees(trees)(hours.features),
        "Mamba": lambda hours: run_network(mamba, _scaled(scaler, hours), hours.spans)[:, 0],
    }
    watched = {
        name: _profiles("", examples, part(tuning))["physionet2019"] for name, part in parts.items()
    }
    del examples

    run.say("Testing on the patients kept back")
    test = gather(run.histories("test"), inputs.features, inputs.first_memory, inputs.remember)
    ablations = {name: (part(test), watched[name]) for name, part in parts.items()}
    bundle.manifest.figures = sepsis_report.figures(run, bundle, test, ablations)
    run.write(bundle, sepsis_report.card(bundle.manifest))


def _examples(run: Run, inputs: SepsisInputs) -> tuple[Examples, dict[str, int]]:
    chance = random.Random(run.seed)
    kinds: dict[str, str] = {}

    def with_copies() -> Iterator[History]:
        for history in run.histories("train", "tune"):
            kinds[history.stay] = part_of(history)
            yield history
            if kinds[history.stay] == "train" and chance.random() < COPIED_SHARE:
                yield elsewhere(history, chance)

    hours = gather(with_copies(), inputs.features, inputs.first_memory, inputs.remember)
    after_onset = hours.hours_after("sepsis")
    if (treated := after_onset > LAST_HOUR).any():
        hours, after_onset = hours.where(~treated), after_onset[~treated]
    kind = np.array([kinds.get(stay.name, "copy") for stay in hours.stays])[hours.stay]
    labels = after_onset >= -LEAD_HOURS

    counts = {}
    for part, least in LEAST_CASES.items():
        stays = counts[f"{part}_stays"] = len(np.unique(hours.stay[kind == part]))
        cases = counts[f"{part}_cases"] = len(np.unique(hours.stay[(kind == part) & labels]))
        if min(cases, stays - cases) < least:
            raise WardwatchError(
                f"too few events: the {part} part has {cases} stays with sepsis and "
                f"{stays - cases} without, and needs {least} of each"
            )
    base = base_log_odds(hours.hour[kind == "train"], labels[kind == "train"])
    return Examples(hours, after_onset, kind != "tune", base), counts


def _fit_trees(examples: Examples, columns: slice | list[int], seed: int) -> bytes:
    rows = examples.training
    features = examples.hours.features[rows][:, columns]
    return fit_trees(features, examples.labels[rows], examples.offset[rows], ROUNDS, seed)


def _fit_mamba(examples: Examples, seed: int) -> tuple[Scaler, Mamba, Floats]:
    hours, width = examples.hours, len(HOURLY_FEATURES)
    scaler = Scaler.fit(hours.features[np.flatnonzero(examples.training)[::10], :width])
    inputs, mamba = _scaled(scaler, hours), Mamba(width)
    septic, chance = ~np.isnan(examples.after_onset), np.random.default_rng(seed)
    targets, offset, weights = (
        torch.tensor(column, dtype=torch.float32)
        for column in (examples.labels, examples.offset, np.where(septic, 1, 1 / WELL_SHARE))
    )
    training = [span for span in hours.spans if examples.training[span.start]]
    tuning = [span for span in hours.spans if not examples.training[span.start]]

    def loss(outputs: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
        log_odds = outputs[:, 0] + offset[rows]
        return binary_cross_entropy_with_logits(log_odds, targets[rows], weights[rows])

    def tuning_loss() -> float:
        log_odds = (
            torch.from_numpy(run_network(mamba, inputs, tuning)[:, 0]) + offset[~examples.training]
        )
        return float(binary_cross_entropy_with_logits(log_odds, targets[~examples.training]))

    epochs = [
        [span for span in training if septic[span.start] or chance.random() < WELL_SHARE]
        for _ in range(EPOCHS)
    ]
    fit_network(mamba, inputs, epochs, loss, tuning_loss, seed)
    return scaler, mamba, run_network(mamba, inputs, hours.spans)[:, 0]


def _scaled(scaler: Scaler, hours: Hours) -> Floats:
    return scaler(hours.features[:, : len(HOURLY_FEATURES)])


def _profiles(version: str, examples: Examples, outputs: Floats) -> dict[str, Calibration]:
    """From the outputs for the tuning hours."""
    rows = ~examples.training
    labels, after_onset, offset = (
        examples.labels[rows],
        examples.after_onset[rows],
        examples.offset[rows],
    )
    slope, intercept = fit_line(outputs, labels, offset)
    if slope <= 0:
        raise WardwatchError("the model is no better than chance on the tuning stays")
    # With no clock, every hour gets the base rate of the first two days, which are least selected.
    usual = float(examples.base[:48].mean())
    by_hour = (examples.base - usual).round(4)
    risks = logistic(slope * outputs + intercept + usual)
    watch = most_useful_threshold(logistic(logit(risks) + offset - usual), flag_gain(after_onset))
    alert, urgent = np.quantile(risks[np.isnan(after_onset)], [1 - ALERT_SHARE, 1 - URGENT_SHARE])
    default = Calibration(
        model=version,
        slope=slope,
        intercept=intercept + usual,
        watch=watch,
        alert=max(watch, float(alert)),
        urgent=max(watch, float(urgent)),
    )
    return {
        "default": default,
        "physionet2019": replace(default, log_odds_by_hour=by_hour.tolist()),
    }
