"""How well a score from 0 to 4 was forecast."""

import numpy as np

from wardwatch.clinical.arrays import Floats, Ints
from wardwatch.models.urb65 import SCORES


def ranked_probability_score(probabilities: Floats, scores: Ints) -> Floats:
    """For each forecast: 0 if it was sure and right, and more the further off its weight lay."""
    happened = np.arange(SCORES) >= scores[:, None]
    return np.asarray(np.square(probabilities.cumsum(axis=1) - happened).sum(axis=1) / (SCORES - 1))


def transition_table(now: Ints, later: Ints) -> Floats:
    """[now, later]: how often one score followed another. A row never seen stays as it is."""
    counts = np.eye(SCORES) / 100
    np.add.at(counts, (now, later), 1)
    return np.asarray(counts / counts.sum(axis=1, keepdims=True))
