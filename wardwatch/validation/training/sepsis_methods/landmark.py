"""A model for each landmark, from the 6 h before it, of sepsis in the 6 h after it.

After Assogba et al. (doi:10.21203/rs.3.rs-8737800/v1). SOFA is no input, because it
helps to define the label.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import xgboost
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.utils.class_weight import compute_sample_weight

from wardwatch.clinical.arrays import Bools, Floats, Ints
from wardwatch.models.inference import log_odds_of
from wardwatch.validation.training.comparators import risks_from
from wardwatch.validation.training.sepsis_methods.first_days import FirstDays, extremes
from wardwatch.validation.training.sepsis_methods.question import Question

WINDOW = 6
PARTS = {6: 20, 12: 30, 18: 40, 24: 50}  # of the balanced ensemble, at each landmark
# From a number of trees and a seed.
MODELS: dict[str, Callable[[int, int], Any]] = {
    "Logistic regression": lambda trees, seed: LogisticRegression(max_iter=1000),
    "Random forest": lambda trees, seed: RandomForestClassifier(
        trees, max_depth=8, min_samples_leaf=10, random_state=seed
    ),
    "XGBoost": lambda trees, seed: xgboost.XGBClassifier(
        n_estimators=trees, learning_rate=5 / trees, max_depth=3, max_bin=64, random_state=seed
    ),
}
TREES, TREES_A_PART = 100, 20


def landmark_question(days: FirstDays, hour: int, cohort: Bools) -> Question:
    window = slice(hour - WINDOW, hour)
    highest = extremes(days.of("heart_rate", "resp_rate", "temperature")[:, window])[2]
    spo2, gcs = extremes(days.of("spo2", "gcs")[:, window])[0].T
    sbp, dbp, measured = days.of("sbp", "dbp", "map")[:, window].transpose(2, 0, 1)
    pressure = extremes(np.where(np.isnan(sbp + dbp), measured, (sbp + 2 * dbp) / 3))[1]
    vitals = np.column_stack([highest, spo2, gcs, pressure])
    exposure = days.exposure[:, window].mean(axis=1)
    inputs = np.hstack([vitals, np.isnan(vitals[:, -2:]), exposure, days.details[:, hour - 1]])
    labels, weights = days.onset <= hour + WINDOW, np.ones(len(inputs))
    everyone = Question(inputs, labels, weights, days.patient, days.part, days.rolling[:, hour - 1])
    return everyone.where(cohort & days.at_risk(hour) & np.isfinite(vitals).any(axis=1))


def landmark_scores(question: Question, hour: int, seed: int) -> dict[str, Floats]:
    """Log-odds for the tuning and test rows, from each model and each way of balancing."""
    training = question.part == "train"
    scaled = question.scaled(training)
    inputs, labels, others = scaled[training], question.labels[training], scaled[~training]
    risks = {}
    for name, model in MODELS.items():
        weights = compute_sample_weight("balanced", labels)
        weighted = model(TREES, seed).fit(inputs, labels, sample_weight=weights)
        risks[f"{name}, class weights"] = risks_from(weighted)(others)
        members = (
            model(TREES_A_PART, seed + number).fit(inputs[rows], labels[rows])
            for number, rows in enumerate(balanced_parts(labels, PARTS[hour], seed))
        )
        risks[f"{name}, balanced ensemble"] = np.mean([risks_from(m)(others) for m in members], 0)
    scores = np.full((len(risks), len(training)), np.nan)
    scores[:, ~training] = log_odds_of(np.array(list(risks.values())))
    return dict(zip(risks, scores, strict=True))


def balanced_parts(labels: Bools, parts: int, seed: int) -> list[Ints]:
    """Every part has all the cases, and a share of the controls that no other part has."""
    controls = np.random.default_rng(seed).permutation(np.flatnonzero(~labels))
    shares = np.array_split(controls, min(parts, len(controls)))
    return [np.concatenate([np.flatnonzero(labels), share]) for share in shares]
