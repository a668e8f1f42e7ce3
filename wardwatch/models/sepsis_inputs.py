"""What the sepsis models see. Nothing here grows with the length of the stay."""

import numpy as np

from wardwatch.clinical.arrays import Floats
from wardwatch.clinical.concepts import VITALS
from wardwatch.models.features import Feature, each, freshness
from wardwatch.models.frame import COLUMN, PATIENT, Frame
from wardwatch.models.kalman import Kalman

LABS = (
    *("fio2", "etco2", "base_excess", "bicarbonate", "ph", "paco2", "sao2", "lactate"),
    *("bun", "creatinine", "potassium", "chloride", "calcium", "magnesium", "phosphate", "glucose"),
    *("bilirubin", "ast", "alp", "troponin_i"),
    *("haematocrit", "haemoglobin", "wbc", "platelets", "aptt", "fibrinogen"),
)
TIMED = ("heart_rate", "temperature", "dbp", "resp_rate", *LABS)  # how lately each was measured
FOLLOWED = (
    "fio2",
    "ph",
    "lactate",
    "bun",
    "creatinine",
    "glucose",
    "haemoglobin",
    "wbc",
    "platelets",
)
DAY, RECENT = 24, 6  # hours
_FADE = 1 - 1 / 12  # of the running rate of measurement, per hour

# The network sees each hour as it comes. The trees also get summaries of the last day.
HOURLY_FEATURES = [
    *each(["last"], (*VITALS, *LABS)),
    *each(["freshness"], TIMED),
    *each(["change"], FOLLOWED),
    *each(["kalman_level", "kalman_trend", "kalman_surprise"], VITALS),
    Feature("shock_index", ("heart_rate", "sbp")),
    Feature("pulse_pressure", ("sbp", "dbp")),
    Feature("spo2_over_fio2", ("spo2", "fio2")),
    Feature("bun_over_creatinine", ("bun", "creatinine")),
    *(Feature(name, (name,)) for name in PATIENT[:3]),
]
FEATURES = [
    *HOURLY_FEATURES,
    *each(["min_6h", "max_6h", "min_24h", "max_24h", "sd_24h", "over_mean_24h"], VITALS),
    *each(["rate"], FOLLOWED),
]

_VITALS, _LABS, _TIMED, _FOLLOWED = (
    np.array([COLUMN[code] for code in codes]) for codes in (VITALS, LABS, TIMED, FOLLOWED)
)
_SPLITS = np.cumsum([5 * len(VITALS), len(VITALS), DAY * len(VITALS)])


class SepsisInputs:
    """Its memory: the Kalman state, the last surprises, a day of vitals, rates of measurement."""

    def __init__(self, kalman: Kalman) -> None:
        self._kalman = kalman
        self.first_memory: Floats = np.concatenate(
            [
                kalman.first_state().ravel(),
                np.zeros(len(VITALS)),
                np.full(DAY * len(VITALS), np.nan),
                np.zeros(len(FOLLOWED)),
            ],
            dtype=np.float32,
        )

    def remember(self, frame: Frame, memory: Floats) -> Floats:
        state, _, day, rates = _unpack(memory)
        state, surprise = self._kalman.update(self._kalman.predict(state), frame.values[:, _VITALS])
        last = frame.last[:, None, _VITALS]
        # The first value stands for the hours before it, so a short past looks like a long one.
        day = np.concatenate([np.where(np.isnan(day[:, 1:]), last, day[:, 1:]), last], axis=1)
        rates = _FADE * rates + ~np.isnan(frame.values[:, _FOLLOWED])
        return np.hstack([part.reshape(len(memory), -1) for part in (state, surprise, day, rates)])

    def hourly_features(self, frame: Frame, memory: Floats) -> Floats:
        state, surprise, _, _ = _unpack(memory)
        last = {
            code: frame.last[:, COLUMN[code]] for code in (*VITALS, "fio2", "bun", "creatinine")
        }
        derived = [
            last["heart_rate"] / last["sbp"],
            last["sbp"] - last["dbp"],
            last["spo2"] / last["fio2"],
            last["bun"] / last["creatinine"],
        ]
        return np.hstack(
            [
                frame.last[:, _VITALS],
                frame.last[:, _LABS],
                freshness(frame.hours_since[:, _TIMED]),
                frame.last[:, _FOLLOWED] - frame.previous[:, _FOLLOWED],
                state[:, :2].reshape(len(memory), -1),
                surprise,
                np.transpose(derived),
                frame.patient[:, :3],
            ]
        )

    def features(self, frame: Frame, memory: Floats) -> Floats:
        _, _, day, rates = _unpack(memory)
        day = np.ascontiguousarray(day.swapaxes(0, 1))  # reductions are quickest on the first axis
        mean = day.sum(axis=0) / DAY
        return np.hstack(
            [
                self.hourly_features(frame, memory),
                day[-RECENT:].min(axis=0),
                day[-RECENT:].max(axis=0),
                day.min(axis=0),
                day.max(axis=0),
                np.sqrt(np.square(day - mean).sum(axis=0) / DAY),
                day[-1] - mean,
                rates,
            ]
        )

    def estimates(self, memory: Floats) -> Floats:
        state, _, day, _ = _unpack(memory)
        return np.where(np.isnan(day[:, -1, :, None]), np.nan, self._kalman.estimates(state))


def _unpack(memory: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    state, surprise, day, rates = np.split(memory, _SPLITS, axis=1)
    return state.reshape(-1, 5, len(VITALS)), surprise, day.reshape(-1, DAY, len(VITALS)), rates
