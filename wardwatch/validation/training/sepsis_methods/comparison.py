"""Fitting the published methods, and writing them up beside the rolling model."""

from dataclasses import asdict, dataclass, field
from typing import Any

import msgspec
import numpy as np

from wardwatch.clinical.arrays import Bools
from wardwatch.errors import WardwatchError
from wardwatch.models.bundle import MANIFEST, Bundle
from wardwatch.models.catalogue import SHIPPED
from wardwatch.models.sepsis import Sepsis
from wardwatch.validation.training.cards import table
from wardwatch.validation.training.run import Run
from wardwatch.validation.training.sepsis_methods import horizons
from wardwatch.validation.training.sepsis_methods.first_days import (
    DAY,
    FirstDays,
    gather_first_days,
)
from wardwatch.validation.training.sepsis_methods.landmark import (
    PARTS,
    landmark_question,
    landmark_scores,
)
from wardwatch.validation.training.sepsis_methods.options import Options
from wardwatch.validation.training.sepsis_methods.question import (
    LEAST,
    ROLLING,
    Figures,
    Question,
    judge,
)
from wardwatch.validation.training.sepsis_methods.search import Search, fold_aurocs

REPORT = "comparison"
_BOOSTED = {"mambatab": "Boosted MambaTab", "tree": "Small trees in the same loop"}
_DETAILS = {
    "auroc": "AUROC",
    "margin": "± (95 %)",
    "auprc": "AUPRC",
    "expected_over_observed": "Expected / observed",
    "brier": "Brier",
    "tuning_auroc": "Tuning AUROC",
    "folds_mean": "AUROC over folds",
    "folds_sd": "SD",
}


@dataclass
class Finding:
    verdict: str
    counts: dict[str, float] = field(default_factory=dict)
    methods: dict[str, Figures] = field(default_factory=dict)
    recipes: dict[str, dict[str, Any]] = field(default_factory=dict)


def compare(run: Run, options: Options) -> None:
    """Against the rolling model in the output folder or, if there is none, the shipped one."""
    bundle = Bundle.read(run.out if (run.out / MANIFEST).exists() else SHIPPED / "sepsis")
    run.say("Replaying each stay's first day")
    rolling = Sepsis(bundle, bundle.manifest.profiles["default"])
    days = gather_first_days(run.histories("train", "tune", "test"), rolling)
    findings: dict[str, Finding] = {}
    if options.method != "mambatab":
        for hour in PARTS:
            run.say(f"Fitting the models for the landmark at {hour} h")
            findings[f"At {hour} h"] = _at_landmark(days, hour, options, run.seed)
    if options.method != "landmark":
        search = Search(run.seed)
        for day in horizons.HORIZONS:
            run.say(f"Searching for an ensemble for day {day}")
            findings[f"By day {day}"] = _by_horizon(days, day, options, search, run.seed)
    if not any(finding.methods for finding in findings.values()):
        first, finding = next(iter(findings.items()))
        raise WardwatchError(f"nothing can be fitted. {first}: {finding.verdict}")

    run.out.mkdir(parents=True, exist_ok=True)
    found = {"format": 1, "rolling": rolling.version, "options": options, "findings": findings}
    (run.out / f"{REPORT}.json").write_bytes(msgspec.json.format(msgspec.json.encode(found)))
    (run.out / f"{REPORT}.md").write_text(_report(findings, options, rolling.version), "utf-8")
    run.say(f"Wrote {run.out / REPORT}.md and .json. No served model has changed")


def _at_landmark(days: FirstDays, hour: int, options: Options, seed: int) -> Finding:
    question = landmark_question(days, hour, _cohort(days, hour, options))
    if shortage := question.shortage():
        return Finding(f"Not fitted, with {shortage}.")
    methods = judge(question, landmark_scores(question, hour, seed))
    best = max(list(methods)[1:], key=lambda name: methods[name]["tuning_auroc"])
    outcome = "clearly beats" if methods[best]["tuning_lead"] > 0 else "does not clearly beat"
    verdict = f"On the tuning part the best landmark model ({best}) {outcome} the rolling model."
    return Finding(verdict, _counts(question), methods)


def _by_horizon(days: FirstDays, day: int, options: Options, search: Search, seed: int) -> Finding:
    if (followed := horizons.followed(days, day)) < LEAST["tune"]:
        return Finding(f"Not fitted: {followed} stays are followed that long free of sepsis.")
    cohort = _cohort(days, DAY, options)
    question = horizons.horizon_question(days, day, cohort, options.discharge == "censored")
    if shortage := question.shortage():
        return Finding(f"Not fitted, with {shortage}.")
    best = {_BOOSTED[name]: found for name, found in search.best(question, options.trials).items()}
    methods = judge(question, {name: scores for name, (_, scores) in best.items()})
    for name, (recipe, _) in best.items():
        aurocs = fold_aurocs(recipe, question, options.folds, seed)
        methods[name] |= {"folds_mean": float(aurocs.mean()), "folds_sd": float(aurocs.std(ddof=1))}
    chosen = next(iter(best))
    verdict = (
        f"The search chose {chosen} ({best[chosen][0].mode}). "
        f"{followed} stays are followed that long free of sepsis."
    )
    if (ratio := horizons.selection(days)) >= horizons.SELECTED_FROM:
        verdict += (
            f" Onsets are {ratio:.1f} times as frequent after day 3 as on day 2: long stays look"
            " selected, so these risks would not hold on a ward."
        )
    recipes = {name: asdict(recipe) for name, (recipe, _) in best.items()}
    return Finding(verdict, _counts(question), methods, recipes)


def _cohort(days: FirstDays, hour: int, options: Options) -> Bools:
    everyone = np.ones(len(days.part), bool)
    return days.supported(hour) if options.cohort == "respiratory" else everyone


def _counts(question: Question) -> dict[str, float]:
    labels = question["test"].labels
    return {"Test stays": len(labels), "Of which septic": int(labels.sum())}


def _report(findings: dict[str, Finding], options: Options, version: str) -> str:
    aurocs: dict[str, Figures] = {ROLLING: {}}
    counts: dict[str, Figures] = {}
    sections = []
    for title, finding in findings.items():
        for name, figures in finding.methods.items():
            aurocs.setdefault(name, {})[title] = figures["auroc"]
        for name, count in finding.counts.items():
            counts.setdefault(name, {})[title] = count
        sections += [f"## {title}", finding.verdict]
        if finding.methods:
            sections.append(table("Method", _DETAILS, finding.methods))
    chosen = ", ".join(f"{name}={value}" for name, value in msgspec.structs.asdict(options).items())
    opening = [
        "# Sepsis methods compared",
        f"AUROC on the test part, with {chosen}. The rolling model is {version}. Every method is "
        "recalibrated on the tuning part.",
        table("Method", {title: title for title in findings}, aurocs | counts),
    ]
    return "\n\n".join([*opening, *sections]) + "\n"
