"""Sepsis by day 7, 14 or 28, from a summary of the first day, and whether data can show it."""

import numpy as np

from wardwatch.clinical.arrays import Bools, Floats
from wardwatch.clinical.concepts import VITALS
from wardwatch.models.sepsis_inputs import LABS
from wardwatch.validation.training.sepsis_methods.first_days import DAY, FirstDays, extremes
from wardwatch.validation.training.sepsis_methods.question import Question

HORIZONS = (7, 14, 28)  # days
SELECTED_FROM = 3  # times day 2's rate of onset, after day 3


def horizon_question(days: FirstDays, day: int, cohort: Bools, censored: bool) -> Question:
    """If leaving competes with sepsis, a stay that leaves first is a control.

    If it censors, that stay is left out, and those who remain are weighted by the inverse of their
    chance of remaining. The question is then what would happen if nobody left.
    """
    inputs = np.hstack(
        [
            *extremes(days.of(*VITALS, "gcs")),
            extremes(days.of(*LABS))[1],
            np.isfinite(days.of(*LABS)).sum(axis=(1, 2))[:, None],
            days.exposure.mean(axis=1),
            days.details[:, -1],
        ],
        dtype=np.float32,
    )
    labels, kept, weights = (
        days.onset <= day * DAY,
        cohort & days.at_risk(DAY),
        np.ones(len(inputs)),
    )
    if censored:
        for part in np.unique(days.part):
            rows = kept & (days.part == part)
            weights[rows] = censoring_weights(days.onset[rows], days.left[rows], day * DAY)
    everyone = Question(inputs, labels, weights, days.patient, days.part, days.rolling[:, -1])
    return everyone.where(kept & (weights > 0))


def censoring_weights(onset: Floats, left: Floats, horizon: float) -> Floats:
    """From Kaplan and Meier's estimate of remaining. 0 for a stay that left with no answer."""
    ended = np.minimum(_exits(onset, left), horizon)
    lost = np.isnan(onset) & (left < horizon)
    times, leaving = np.unique(ended[lost], return_counts=True)
    # An onset at the same moment comes first.
    present = len(ended) - np.sort(ended).searchsorted(times, "right") + leaving
    remaining = np.append(1, np.cumprod(1 - leaving / present))
    return np.asarray(~lost / remaining[times.searchsorted(ended)])


def followed(days: FirstDays, day: int) -> int:
    """How many stays are still there on that day, free of sepsis."""
    return int((_exits(days.onset, days.left) >= day * DAY).sum())


def selection(days: FirstDays) -> float:
    """Onsets per hour at risk after day 3, over those on day 2. NaN where either has none.

    Far above 1, it suggests that long stays are in the data because they became septic.
    """
    exits, rates = _exits(days.onset, days.left), []
    for start, end in ((3 * DAY, np.inf), (DAY, 2 * DAY)):
        onsets = ((days.onset > start) & (days.onset <= end)).sum()
        rates.append(onsets / (exits.clip(start, end) - start).sum() if onsets else np.nan)
    return float(rates[0] / rates[1])


def _exits(onset: Floats, left: Floats) -> Floats:
    return np.where(np.isnan(onset), left, onset)
