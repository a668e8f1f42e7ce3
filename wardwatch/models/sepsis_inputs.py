"""What the sepsis models see. Nothing here grows with the length of the stay."""

from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from wardwatch.clinical.arrays import Floats
from wardwatch.clinical.concepts import VITALS
from wardwatch.clinical.scores import SIRS
from wardwatch.clinical.sofa import organ_points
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
COMPARED = ("fio2", "bun", "creatinine", "glucose", "wbc", "platelets")  # with the patient's usual
FOLLOWED = (*COMPARED, "ph", "lactate", "haemoglobin")  # from one result to the next
COUNTED = (  # how often each is measured
    *(*FOLLOWED, "heart_rate", "temperature", "dbp", "resp_rate", "etco2"),
    *("base_excess", "sao2", "potassium", "bilirubin", "troponin_i", "aptt"),
)
ORGAN_INPUTS = ("platelets", "bilirubin", "map", "creatinine")
SIRS_INPUTS = ("temperature", "heart_rate", "resp_rate", "wbc", "paco2")
DAY, RECENT = 24, 6  # hours
FAST, SLOW, RATE = 0.75, 0.96, 11 / 12  # what a running figure keeps of itself each hour

_SMOOTHED = [
    Feature("organ_points", ORGAN_INPUTS),
    Feature("sirs", SIRS_INPUTS[:4]),
    *(Feature(code, (code,)) for code in VITALS),
]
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
    *_SMOOTHED[:2],
    *(Feature(name, (name,)) for name in PATIENT[:3]),
]
FEATURES = [
    *HOURLY_FEATURES,
    *each(["min_6h", "max_6h", "min_24h", "max_24h", "sd_24h", "over_mean_24h"], VITALS),
    *(
        Feature(f"{f.name}.{aspect}", f.sources)
        for aspect in ("lately", "drift")
        for f in _SMOOTHED
    ),
    *each(["over_usual"], COMPARED),
    *each(["rate"], COUNTED),
    *each(["rate_lately"], ("temperature", "fio2", "tests")),
    Feature("tests.rate", ("tests",)),
]

_VITALS, _LABS, _TIMED, _COMPARED, _FOLLOWED = (
    np.array([COLUMN[code] for code in codes])
    for codes in (VITALS, LABS, TIMED, COMPARED, FOLLOWED)
)
_COUNTED = np.array([COLUMN[code] for code in (*COUNTED, "temperature", "fio2")])
_RATE_KEPT = np.array([*[RATE] * len(COUNTED), FAST, FAST, FAST, SLOW], np.float32)


class _Memory(NamedTuple):
    kalman: Floats
    surprise: Floats
    day: Floats  # of vitals, oldest hour first
    points: Floats  # of organ failure and of SIRS
    fast: Floats  # running means
    slow: Floats
    rates: Floats


_SIZES = (
    *(5 * len(VITALS), len(VITALS), DAY * len(VITALS), 2),
    *(len(_SMOOTHED), len(_SMOOTHED) + len(COMPARED), len(_RATE_KEPT)),
)
_PARTS = [slice(start, end) for start, end in pairwise(accumulate(_SIZES, initial=0))]


class SepsisInputs:
    def __init__(self, kalman: Kalman) -> None:
        self._kalman = kalman
        self.first_memory: Floats = np.full(sum(_SIZES), np.nan, np.float32)
        first = _unpack(self.first_memory[None])
        first.kalman[:], first.rates[:] = kalman.first_state(), 0

    def remember(self, frame: Frame, memory: Floats) -> Floats:
        was = _unpack(memory)
        kalman = self._kalman.update(self._kalman.predict(was.kalman), frame.values[:, _VITALS])
        vitals, points = frame.last[:, _VITALS], _points(frame)
        # The first value stands for the hours before it, so a short past looks like a long one.
        day = np.concatenate([was.day[:, 1:], vitals[:, None]], axis=1)
        np.copyto(day, vitals[:, None], where=np.isnan(day))
        levels = np.hstack([points, vitals, frame.last[:, _COMPARED]])
        measured = ~np.isnan(frame.values)
        tests = measured[:, _LABS].sum(axis=1, keepdims=True)
        now = _Memory(
            *kalman,
            day,
            points,
            _running_mean(was.fast, levels[:, : len(_SMOOTHED)], FAST),
            _running_mean(was.slow, levels, SLOW),
            _RATE_KEPT * was.rates + np.hstack([measured[:, _COUNTED], tests, tests]),
        )
        return np.hstack([part.reshape(len(memory), -1) for part in now], dtype=np.float32)

    def hourly_features(self, frame: Frame, memory: Floats) -> Floats:
        held, last = _unpack(memory), frame.last.T
        derived = [
            last[COLUMN["heart_rate"]] / last[COLUMN["sbp"]],
            last[COLUMN["sbp"]] - last[COLUMN["dbp"]],
            last[COLUMN["spo2"]] / last[COLUMN["fio2"]],
            last[COLUMN["bun"]] / last[COLUMN["creatinine"]],
        ]
        return np.hstack(
            [
                frame.last[:, _VITALS],
                frame.last[:, _LABS],
                freshness(frame.hours_since[:, _TIMED]),
                frame.last[:, _FOLLOWED] - frame.previous[:, _FOLLOWED],
                held.kalman[:, :2].reshape(len(memory), -1),
                held.surprise,
                np.transpose(derived),
                held.points,
                frame.patient[:, :3],
            ]
        )

    def features(self, frame: Frame, memory: Floats) -> Floats:
        held = _unpack(memory)
        day = np.ascontiguousarray(held.day.swapaxes(0, 1))  # the first axis reduces quickest
        mean = day.sum(axis=0) / DAY
        slow, usual = held.slow[:, : len(_SMOOTHED)], held.slow[:, len(_SMOOTHED) :]
        return np.hstack(
            [
                self.hourly_features(frame, memory),
                day[-RECENT:].min(axis=0),
                day[-RECENT:].max(axis=0),
                day.min(axis=0),
                day.max(axis=0),
                np.sqrt(np.square(day - mean).sum(axis=0) / DAY),
                day[-1] - mean,
                held.fast,
                held.fast - slow,
                frame.last[:, _COMPARED] / np.maximum(usual, 0.01),
                held.rates,
            ]
        )

    def estimates(self, memory: Floats) -> Floats:
        held = _unpack(memory)
        never_measured = np.isnan(held.day[:, -1, :, None])
        return np.where(never_measured, np.nan, self._kalman.estimates(held.kalman))


def _points(frame: Frame) -> Floats:
    """SOFA and SIRS, as far as vitals and labs can tell."""
    last = {code: frame.last[:, COLUMN[code]] for code in (*ORGAN_INPUTS, *SIRS_INPUTS)}
    organs = organ_points({code: last[code].astype(float) for code in ORGAN_INPUTS})
    sirs = SIRS.points(last | {"bands": np.zeros(1)})
    return np.transpose([np.fmax(parts, 0).sum(axis=1) for parts in (organs, sirs)])


def _running_mean(mean: Floats, values: Floats, kept: float) -> Floats:
    return np.where(np.isnan(mean), values, values + kept * (mean - values))


def _unpack(memory: Floats) -> _Memory:
    kalman, surprise, day, *rest = (memory[:, part] for part in _PARTS)
    by_vital = (len(memory), -1, len(VITALS))
    return _Memory(kalman.reshape(by_vital), surprise, day.reshape(by_vital), *rest)
