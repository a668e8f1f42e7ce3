"""Whether a patient's status will be "worsened" at their next visit, from their visits so far.

This is the deterioration method for a table of id, time and status. The monitor does not run it.
"""

from dataclasses import dataclass

import numpy as np
from msgspec import Struct

from wardwatch.clinical.arrays import Floats, Ints
from wardwatch.models.bundle import Bundle
from wardwatch.models.engines import Network
from wardwatch.models.features import Scaler
from wardwatch.models.kalman import Kalman
from wardwatch.models.profile import logistic
from wardwatch.models.trajectory import ASPECTS, slide, trajectory

NETWORK = "fusion.onnx"
WINDOW = 4  # visits
FILTERED = ("kalman_level", "kalman_trend", "kalman_variance")
FEATURES = [*FILTERED, "status", "worsened", "gap", *ASPECTS]


@dataclass(frozen=True)
class Visits:
    """By patient, and then by time."""

    patient: Ints  # from 0
    time: Floats  # days, if the table has dates
    status: Floats

    @property
    def number(self) -> Ints:
        """Each visit's place among its patient's, from 0."""
        return np.arange(len(self.patient)) - self.patient.searchsorted(self.patient)


class StatusSettings(Struct):
    kalman: Kalman
    scaler: Scaler
    worsened: float
    slope: float = 1
    intercept: float = 0


def visit_features(visits: Visits, kalman: Kalman, worsened: float) -> Floats:
    """[visits, FEATURES], each from that visit and those before it. The filter steps by visit."""
    patients, number = visits.patient[-1] + 1, visits.number
    state = np.tile(kalman.first_state(), (patients, 1, 1))
    window = np.full((patients, WINDOW, 1), np.nan)
    gap = np.log1p(np.where(number > 0, np.diff(visits.time, prepend=0), np.nan))
    features = np.empty((len(number), len(FEATURES)), np.float32)
    for turn in range(number.max() + 1):
        rows = np.flatnonzero(number == turn)
        who, status = visits.patient[rows], visits.status[rows, None]
        state[who], _ = kalman.update(kalman.predict(state[who]), status)
        window[who] = slide(window[who], status)
        filtered = state[who, : len(FILTERED), 0]
        parts = [filtered, status, status == worsened, gap[rows], trajectory(window[who])]
        features[rows] = np.column_stack(parts)
    return features


def windows(visits: Visits, inputs: Floats) -> Floats:
    """[visits, WINDOW, inputs], oldest first. A patient's first visit stands for those before."""
    back = np.minimum(np.arange(WINDOW)[::-1], visits.number[:, None])
    return inputs[np.arange(len(inputs))[:, None] - back]


def status_risks(bundle: Bundle, visits: Visits) -> Floats:
    """For each visit, the chance that the status is "worsened" at the next."""
    settings, network = bundle.settings(StatusSettings, FEATURES), Network(bundle.files[NETWORK])
    inputs = settings.scaler(visit_features(visits, settings.kalman, settings.worsened))
    state: Floats = np.zeros((len(inputs), network.state_size), np.float32)
    for step in windows(visits, inputs).swapaxes(0, 1):
        outputs, state = network.step(np.ascontiguousarray(step), state)
    return logistic(settings.slope * outputs[:, 0] + settings.intercept)
