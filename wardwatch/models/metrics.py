"""How well forecasts did. Each takes flat arrays with one entry per forecast hour."""

import numpy as np

from wardwatch.clinical.arrays import Bools, Floats, Ints

BAND_HOURS, LAST_BAND_FROM = 12, 96
LEAD_HOURS, LAST_HOUR = (
    6,
    3,
)  # sepsis hours are positive from 6 before the onset, and judged to 3 after


def auroc(labels: Bools, scores: Floats) -> float:
    """The chance that a positive outranks a negative, ties counting half. NaN with one class."""
    negatives, positives = np.sort(scores[~labels]), scores[labels]
    if not negatives.size or not positives.size:
        return np.nan
    below = sum(negatives.searchsorted(positives, side) for side in ("left", "right"))  # type: ignore[call-overload]
    return float(np.mean(below) / 2 / negatives.size)


def time_matched_auroc(labels: Bools, scores: Floats, hours: Ints) -> float:
    """AUROC within 12 h bands of stay, weighted by positive hours. A clock scores about 0.5."""
    bands = np.minimum(hours - 1, LAST_BAND_FROM) // BAND_HOURS
    inside = [bands == band for band in np.unique(bands)]
    each = np.array([(auroc(labels[i], scores[i]), labels[i].sum()) for i in inside])
    each = each[~np.isnan(each[:, 0])]
    return float(np.average(each[:, 0], weights=each[:, 1])) if len(each) else np.nan


def flag_gain(hours_after_onset: Floats) -> Floats:
    """What flagging each hour adds to the 2019 challenge's utility (Reyna et al. 2020).

    The argument is negative before the onset, and NaN for a stay that is never septic.
    """
    d = hours_after_onset
    early = np.maximum((d + 12) / 6, -0.05)
    late = (3 - d) / 9 + 2 * (d + 6) / 9  # the reward, and the penalty for silence avoided
    return np.where(np.isnan(d), -0.05, np.where(d <= -6, early, np.where(d <= 3, late, 0)))


def utility(flagged: Bools, hours_after_onset: Floats) -> float:
    """The 2019 challenge's score: 0 for never flagging, 1 for the best possible."""
    gain = flag_gain(hours_after_onset)
    best = (hours_after_onset >= -12) & (hours_after_onset <= 3)
    return float(gain[flagged].sum() / gain[best].sum()) if best.any() else np.nan


def long_stay_flag_ratio(flagged: Bools, hours: Ints) -> float:
    """The share of hours flagged after 72 h, over the share up to 48 h."""
    early, late = flagged[hours <= 48], flagged[hours > 72]
    return float(late.mean() / early.mean()) if late.size and early.any() else np.nan
