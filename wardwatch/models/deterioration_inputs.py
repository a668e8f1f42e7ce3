"""What the deterioration model sees. Nothing here grows with the length of the stay."""

import numpy as np

from wardwatch.clinical.arrays import Floats
from wardwatch.clinical.concepts import VITALS
from wardwatch.models.features import Feature, each, freshness
from wardwatch.models.frame import COLUMN, PATIENT, Frame
from wardwatch.models.kalman import LEVEL_VAR, Kalman
from wardwatch.models.trajectory import ASPECTS, slide, trajectory

PARTS = ("hypotension", "vasopressor", "hypoxaemia", "ventilation", "consciousness", "death")
HORIZON = 12  # hours
LEFT_OUT = -30.0  # the log-odds of a part that was not trained, or cannot happen to this patient
LOW = {"map": 65, "spo2": 90}
WINDOW = 8  # hours of each series in SHAPED
SHAPED = ("map", "spo2", "heart_rate", "resp_rate", "sbp", "gcs")
OTHERS = (
    *("temperature", "dbp", "fio2", "urine", "lactate", "ph", "paco2", "pao2", "bicarbonate"),
    *("bun", "creatinine", "haematocrit", "wbc", "platelets"),
)
TIMED = ("map", "spo2", "dbp", "temperature", "gcs", "fio2", "ph")  # how lately each was measured
TREATMENTS = ("vasopressor", "invasive_ventilation")
_MARGINS = np.array([[0, 0], [5, 3]], np.float32)  # above LOW: low, and nearly so
_FADE = np.float32(1 / 24)  # of the running means, per hour

FILTERED = each(["kalman_level", "kalman_trend", "kalman_variance"], VITALS)
FEATURES = [
    *FILTERED,
    *each(["last"], (*SHAPED, *OTHERS)),
    *each(ASPECTS, SHAPED),
    *each(["low", "nearly_low", "usual", "usually_low", "usually_nearly_low"], tuple(LOW)),
    *each(["freshness"], TIMED),
    *each(["running"], TREATMENTS),
    *(Feature(name, (name,)) for name in PATIENT[:2]),
]
# After the features come flags that switch parts on and off. They are not scaled, nor are they
# anyone's reasons.
FLAGS = [Feature(f"{code}.flag", ("flags",)) for code in (*TREATMENTS, "gcs")]

_VITALS, _SEEN, _TIMED, _TREATMENTS = (
    np.array([COLUMN[code] for code in codes])
    for codes in (VITALS, (*SHAPED, *OTHERS), TIMED, TREATMENTS)
)
_MAP, _SBP, _DBP = (VITALS.index(code) for code in ("map", "sbp", "dbp"))
_LIMITS = (np.array(list(LOW.values()), np.float32) + _MARGINS).ravel()
_LIMITED = np.tile(np.arange(len(LOW)), len(_MARGINS))
_STATE = slice(5 * len(VITALS))
_WINDOW = slice(_STATE.stop, _STATE.stop + WINDOW * len(SHAPED))
_USUAL = slice(_WINDOW.stop, _WINDOW.stop + 3 * len(LOW))
_RUNNING = slice(_USUAL.stop, _USUAL.stop + len(TREATMENTS))


def mean_pressure(sbp: Floats, dbp: Floats) -> Floats:
    """For wards that do not chart it."""
    return np.rint((sbp + 2 * dbp) / 3)


def vitals_of(frame: Frame) -> Floats:
    """[stays, VITALS] measured in this hour."""
    vitals = frame.values[:, _VITALS]
    derived = mean_pressure(vitals[:, _SBP], vitals[:, _DBP])
    vitals[:, _MAP] = np.where(np.isnan(frame.last[:, COLUMN["map"]]), derived, vitals[:, _MAP])
    return vitals


class DeteriorationInputs:
    """Its memory: the Kalman state, the window, running means, and which treatments run."""

    def __init__(self, kalman: Kalman) -> None:
        self._kalman = kalman
        self.first_memory: Floats = np.full(_RUNNING.stop, np.nan, np.float32)
        self.first_memory[_STATE] = kalman.first_state().ravel()
        self.first_memory[_RUNNING] = 0

    def remember(self, frame: Frame, memory: Floats) -> Floats:
        stays, last = len(memory), _last(frame)
        state = self._kalman.predict(memory[:, _STATE].reshape(stays, 5, -1))
        state, _ = self._kalman.update(state, vitals_of(frame))
        window = slide(memory[:, _WINDOW].reshape(stays, WINDOW, -1), last[:, : len(SHAPED)])
        now = np.concatenate([last[:, : len(LOW)], _lowness(last)], axis=1)
        usual = memory[:, _USUAL]
        usual = np.where(np.isnan(usual), now, usual + _FADE * (now - usual))
        # A treatment is charted when it starts and stops, which can be further apart than a frame
        # remembers.
        charted = frame.last[:, _TREATMENTS]
        running = np.where(np.isnan(charted), memory[:, _RUNNING], charted)
        parts = [state.reshape(stays, -1), window.reshape(stays, -1), usual, running]
        return np.concatenate(parts, axis=1)

    def hourly_features(self, frame: Frame, memory: Floats) -> Floats:
        """[stays, FEATURES and FLAGS]"""
        last = _last(frame)
        return np.concatenate(
            [
                memory[:, : (LEVEL_VAR + 1) * len(VITALS)],
                last,
                trajectory(memory[:, _WINDOW].reshape(len(memory), WINDOW, -1)),
                _lowness(last),
                memory[:, _USUAL],
                freshness(frame.hours_since[:, _TIMED]),
                memory[:, _RUNNING],
                frame.patient[:, :2],
                memory[:, _RUNNING],
                ~np.isnan(frame.last[:, COLUMN["gcs"], None]),
            ],
            axis=1,
        )


def _last(frame: Frame) -> Floats:
    """[stays, SHAPED and OTHERS], of which the mean pressure is first."""
    last = frame.last[:, _SEEN]
    derived = mean_pressure(frame.last[:, COLUMN["sbp"]], frame.last[:, COLUMN["dbp"]])
    last[:, 0] = np.where(np.isnan(last[:, 0]), derived, last[:, 0])
    return last


def _lowness(last: Floats) -> Floats:
    """1 below each limit and 0 from it up. NaN stays NaN."""
    return np.asarray(np.minimum(np.maximum(_LIMITS - last[:, _LIMITED], 0), 1))
