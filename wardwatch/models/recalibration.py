"""Bringing a forecast's risks in line with a site's outcomes."""

import numpy as np
from msgspec.structs import replace

from wardwatch.clinical.arrays import Bools, Floats, Ints
from wardwatch.models.inference import log_odds_of, logistic_fit
from wardwatch.models.profile import Calibration, logistic, logit

FEWEST_CASES = 30  # patients with the event, and as many without, before anything is fitted
SLOPE_DOUBT = 0.25  # how far from 1 a slope is thought to lie, before any outcome is seen


def enough_events(labels: Bools, patients: Ints, fewest: int = FEWEST_CASES) -> bool:
    cases = len(np.unique(patients[labels]))
    return min(cases, len(np.unique(patients)) - cases) >= fewest


def fit_adjustment(labels: Bools, risks: Floats, patients: Ints) -> tuple[float, float] | None:
    """A slope and a shift for these risks' log-odds, or None if they are no guide to the outcome.

    The slope moves from 1 only as far as the patients are many enough to show that it should.
    """
    log_odds = log_odds_of(risks)
    found = logistic_fit(log_odds, labels, patients)[1]
    if not found.interval[0] > 0:
        return None
    slope = 1 + (found.value - 1) * SLOPE_DOUBT**2 / (SLOPE_DOUBT**2 + found.error**2)
    (shift,) = logistic_fit(np.empty((len(labels), 0)), labels, patients, slope * log_odds)
    return slope, shift.value


def adjust(risks: Floats, slope: float, shift: float) -> Floats:
    return logistic(slope * log_odds_of(risks) + shift)


def adjusted(calibration: Calibration, slope: float, shift: float) -> Calibration:
    """The thresholds move with the risks, so the same hours are flagged as before."""
    thresholds = np.array([calibration.watch, calibration.alert, calibration.urgent])
    watch, alert, urgent = logistic(slope * logit(thresholds) + shift).tolist()
    return replace(
        calibration,
        slope=slope * calibration.slope,
        intercept=slope * calibration.intercept + shift,
        log_odds_by_hour=[slope * each for each in calibration.log_odds_by_hour],
        watch=watch,
        alert=alert,
        urgent=urgent,
    )
