"""What the URB65 network sees. Nothing here grows with the length of the stay."""

import numpy as np

from wardwatch.clinical.arrays import Floats
from wardwatch.clinical.concepts import BUN_PER_UREA
from wardwatch.models.features import Feature, each, freshness
from wardwatch.models.frame import COLUMN, PATIENT, Frame

PARTS = ("resp_rate", "sbp", "dbp", "bun")
LEADS = (1, 3, 6, 12, 18, 24)  # hours ahead at which the parts are forecast
HORIZON = LEADS[-1]
# The parts are forecast in log units: 0 is a usual value, and 1 about a standard deviation above.
_USUAL, _SPREAD = np.array([[18, 120, 62, 18], [0.25, 0.18, 0.2, 0.65]], np.float32)
_FLOOR = 2  # so that a rate of 0 has a logarithm


def to_units(parts: Floats) -> Floats:
    return np.asarray(np.log(np.maximum(parts, _FLOOR) / _USUAL) / _SPREAD)


def from_units(units: Floats) -> Floats:
    return np.asarray(_USUAL * np.exp(units * _SPREAD))


THRESHOLDS = to_units(np.array([29.5, 89.5, 60.5, 7 * BUN_PER_UREA], np.float32))

AVERAGED = (*PARTS, "map", "heart_rate", "spo2", "temperature")
OTHERS = (
    *("creatinine", "fio2", "lactate", "bicarbonate", "haemoglobin", "wbc"),
    *("potassium", "phosphate", "magnesium", "glucose"),
)
FOLLOWED = ("bun", "creatinine")
_RATES = np.array([[1 / 4], [1 / 24]], np.float32)  # per hour, of the quick and the slow average

# These are not rescaled: forecasts are reckoned from the anchors, and age's point is exact.
EXACT_FEATURES = [*each(["anchor"], PARTS), Feature("age.point", ("age",))]
FEATURES = [
    *EXACT_FEATURES,
    *each(["last", "quick_mean", "slow_mean", "unrest"], AVERAGED),
    *each(["last"], OTHERS),
    *each(["change"], FOLLOWED),
    *each(["freshness"], PARTS),
    Feature("bun.point", ("bun",)),
    Feature("bun_over_creatinine", FOLLOWED),
    *(Feature(name, (name,)) for name in PATIENT[:3]),
]

_AVERAGED, _OTHERS, _FOLLOWED = (
    np.array([COLUMN[code] for code in codes]) for codes in (AVERAGED, OTHERS, FOLLOWED)
)


class Urb65Inputs:
    """Its memory: fading sums of the values, of their weights, and of their unrest."""

    first_memory: Floats = np.zeros(5 * len(AVERAGED), np.float32)

    def remember(self, frame: Frame, memory: Floats) -> Floats:
        sums, weights, unrest = _unpack(memory)
        last = frame.last[:, None, _AVERAGED]
        known = ~np.isnan(last)
        last = np.where(known, last, np.float32(0))
        sums = np.where(known, sums + _RATES * (last - sums), sums)
        weights = np.where(known, weights + _RATES * (1 - weights), weights)
        gap = np.abs(last - sums[:, 1:] / np.maximum(weights[:, 1:], 1e-6)) * known
        unrest = unrest + _RATES[1] * (gap - unrest)
        return np.concatenate([sums, weights, unrest], axis=1).reshape(len(memory), -1)

    def hourly_features(self, frame: Frame, memory: Floats) -> Floats:
        sums, weights, unrest = _unpack(memory)
        weights = np.where(weights > 0, weights, np.float32(np.nan))
        means, last = sums / weights, frame.last[:, _AVERAGED]
        followed = frame.last[:, _FOLLOWED]
        # Vitals return to their average, while urea stays near its latest value.
        anchors = np.hstack([means[:, 1, :3], followed[:, :1]])
        return np.hstack(
            [
                to_units(anchors),
                2 * np.heaviside(frame.patient[:, :1] - 65, 1) - 1,
                last,
                means.reshape(len(memory), -1),
                unrest[:, 0] / weights[:, 1],
                frame.last[:, _OTHERS],
                followed - frame.previous[:, _FOLLOWED],
                freshness(frame.hours_since[:, _AVERAGED[: len(PARTS)]]),
                np.sign(followed[:, :1] - 7 * BUN_PER_UREA),
                followed[:, :1] / followed[:, 1:],
                frame.patient[:, :3],
            ]
        )


def _unpack(memory: Floats) -> tuple[Floats, Floats, Floats]:
    rows = memory.reshape(len(memory), 5, len(AVERAGED))
    return rows[:, :2], rows[:, 2:4], rows[:, 4:]
