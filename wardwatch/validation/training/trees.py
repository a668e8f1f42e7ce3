"""Fitting boosted trees to rare events, against a fixed offset."""

from typing import Any

import numpy as np
import xgboost

from wardwatch.clinical.arrays import Bools, Floats

NEGATIVES_KEPT = 0.2  # and weighted back up: nearly the same trees for a quarter of the work
PARAMETERS: dict[str, Any] = {
    "objective": "binary:logistic",
    "base_score": 0.5,  # a margin of 0, so that the trees' output is relative to the offset
    "max_bin": 64,
    "eta": 0.03,
    "max_depth": 6,
    "min_child_weight": 40,
    "subsample": 0.7,
    "colsample_bytree": 0.25,
    "reg_lambda": 100,
}


def fit_trees(
    features: Floats, labels: Bools, offset: Floats, rounds: int, seed: int, **parameters: Any
) -> bytes:
    """A model for `engines.Trees`. The offset is in log-odds."""
    keep = labels | (np.random.default_rng(seed).random(len(labels)) < NEGATIVES_KEPT)
    parameters = PARAMETERS | parameters | {"seed": seed}
    rows = xgboost.QuantileDMatrix(
        features[keep],
        labels[keep],
        weight=np.where(labels[keep], 1, 1 / NEGATIVES_KEPT),
        base_margin=offset[keep],
        max_bin=parameters["max_bin"],
    )
    return bytes(xgboost.train(parameters, rows, rounds).save_raw("ubj"))
