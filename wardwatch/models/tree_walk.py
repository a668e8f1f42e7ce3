"""Trees that answer a few rows in NumPy: a call to XGBoost costs 0.2 ms however little is asked."""

import msgspec
import numpy as np

from wardwatch.clinical.arrays import Floats
from wardwatch.models.engines import Trees

FEW_ROWS = 8


class WalkedTrees(Trees):
    """For a model with one output. Every tree is walked at once, a level at a time."""

    def __init__(self, model: bytes) -> None:
        super().__init__(model)
        learner = msgspec.json.decode(self._booster.save_raw("json"))["learner"]
        trees, width = learner["gradient_booster"]["model"]["trees"], self._booster.num_features()
        left, column, value, missing_left = (
            np.concatenate([tree[field] for tree in trees])
            for field in ("left_children", "split_indices", "split_conditions", "default_left")
        )
        sizes = [len(tree["left_children"]) for tree in trees]
        self._roots = np.cumsum([0, *sizes[:-1]])
        # A right child follows its left. A leaf leads to itself, as nothing is at or above NaN.
        leaf = left < 0
        self._left = np.where(leaf, np.arange(len(left)), left + np.repeat(self._roots, sizes))
        self._threshold = np.where(leaf, np.nan, value).astype(np.float32)
        self._column = np.where(leaf, 0, column + width * (missing_left == 0))
        self._value = value.astype(np.float32)

        self._depth, nodes = 0, self._roots
        while (nodes := nodes[~leaf[nodes]]).size:
            self._depth += 1
            nodes = np.append(self._left[nodes], self._left[nodes] + 1)
        blank = np.full((1, width), np.nan, np.float32)
        self._base = super().__call__(blank) - self._walk(blank[0])

    def __call__(self, features: Floats) -> Floats:
        if not 0 < len(features) <= FEW_ROWS:
            return super().__call__(features)
        return np.array([self._walk(row) for row in features], np.float32) + self._base

    def _walk(self, row: Floats) -> float:
        # Twice over: what is missing goes left in the first half, and right in the second.
        values = np.concatenate([np.fmax(row, -np.inf), np.fmin(row, np.inf)], dtype=np.float32)
        nodes = self._roots
        for _ in range(self._depth):
            nodes = self._left[nodes] + (values[self._column[nodes]] >= self._threshold[nodes])
        return float(self._value[nodes].sum())
