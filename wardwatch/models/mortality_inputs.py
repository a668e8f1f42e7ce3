"""What the mortality models see: each hour as it comes, and summaries of the stay so far."""

from itertools import pairwise

import numpy as np
from msgspec import Struct

from wardwatch.clinical.arrays import Floats
from wardwatch.models.features import Feature, each, freshness
from wardwatch.models.frame import CATEGORIES, COLUMN, PATIENT, Frame

LAST_HOUR = 48
BEDSIDE = (
    *("gcs", "heart_rate", "sbp", "dbp", "map", "temperature", "resp_rate", "spo2"),
    *("fio2", "invasive_ventilation"),
)
SUMMARISED = (
    *BEDSIDE,
    *("bun", "creatinine", "lactate", "bicarbonate", "ph", "pao2", "paco2", "glucose"),
    *("sodium", "potassium", "haematocrit", "wbc", "platelets"),
)
CODES = (
    *SUMMARISED,
    *("bilirubin", "albumin", "alp", "ast", "alt", "magnesium", "sao2"),
)
TIMED = ("gcs", "fio2", "urine", "ph", "lactate", "bun")
DETAILS = ("age", "male", "charlson", *CATEGORIES)
_QUICK, _SLOW = 1 / 6, 1 / 24  # per hour, of the fading averages

HOURLY_FEATURES = [
    *(Feature(name, (name,)) for name in DETAILS),
    *each(["last"], CODES),
    *each(["freshness"], TIMED),
    *each(["quick_mean", "slow_mean"], ["urine"]),
    Feature("shock_index", ("heart_rate", "sbp")),
    Feature("pao2_over_fio2", ("pao2", "fio2")),
    Feature("bun_over_creatinine", ("bun", "creatinine")),
]
FEATURES = [
    *HOURLY_FEATURES,
    *each(["first", "trough", "peak"], SUMMARISED),
    *each(["quick_mean", "slow_mean", "unrest"], BEDSIDE),
    *each(["change"], SUMMARISED),
]

_CODES, _TIMED = (np.array([COLUMN[code] for code in codes]) for codes in (CODES, TIMED))
_DETAILS = np.array([PATIENT.index(name) for name in DETAILS])
_ABOVE, _BELOW = (
    np.array([CODES.index(feature.sources[side]) for feature in HOURLY_FEATURES[-3:]])
    for side in (0, 1)
)
_EDGES = np.cumsum(
    [0, len(DETAILS), len(CODES), len(TIMED), 2, 3, *[len(SUMMARISED)] * 3, *[len(BEDSIDE)] * 3]
).tolist()
_PARTS = [slice(start, stop) for start, stop in pairwise(_EDGES)]
_URINE_RATES = np.array([_QUICK, _SLOW], np.float32)


class Encoding(Struct):
    """A category's members, as `frame.category` numbers them, and the death rate of each."""

    members: list[int] = []  # ascending
    rates: list[float] = []

    def __call__(self, members: Floats) -> Floats:
        """NaN for a member that training did not meet."""
        known, rates = np.array([*self.members, np.nan]), np.array([*self.rates, np.nan])
        place = known.searchsorted(members)
        return np.where(known[place] == members, rates[place], np.nan)


class MortalityInputs:
    """Its memory is the features themselves, so a standing forecast can always be explained.

    A category with no encoding keeps its number, which is how training is given it.
    """

    first_memory: Floats = np.full(len(FEATURES), np.nan, np.float32)

    def __init__(self, encodings: dict[str, Encoding]) -> None:
        self._encodings = {DETAILS.index(name): code for name, code in encodings.items()}

    def remember(self, frame: Frame, memory: Floats) -> Floats:
        urine, _, first, trough, peak, quick, slow, unrest = (memory[:, p] for p in _PARTS[3:])
        details, last = frame.patient[:, _DETAILS], frame.last[:, _CODES]
        for column, encoding in self._encodings.items():
            details[:, column] = encoding(details[:, column]) if encoding.members else np.nan
        summarised, bedside = last[:, : len(SUMMARISED)], last[:, : len(BEDSIDE)]
        first = np.where(np.isnan(first), summarised, first)
        # An hour with no urine charted counts as none, since it is charted with the next.
        passed = frame.values[:, COLUMN["urine"], None].clip(0, 500)
        passed = np.where(np.isnan(passed), 0 * urine, passed)
        return np.hstack(
            [
                details,
                last,
                freshness(frame.hours_since[:, _TIMED]),
                _faded(urine, passed, _URINE_RATES),
                last[:, _ABOVE] / last[:, _BELOW],
                first,
                np.fmin(trough, summarised),
                np.fmax(peak, summarised),
                _faded(quick, bedside, _QUICK),
                _faded(slow, bedside, _SLOW),
                _faded(unrest, np.abs(bedside - quick), _SLOW),
                summarised - first,
            ]
        )

    def hourly_features(self, frame: Frame, memory: Floats) -> Floats:
        return memory[:, : len(HOURLY_FEATURES)]

    def features(self, frame: Frame, memory: Floats) -> Floats:
        return memory


def _faded(average: Floats, value: Floats, rate: Floats | float) -> Floats:
    """The first value stands for the hours before it, so a short past looks like a long one."""
    return np.where(np.isnan(average), value, average + rate * (value - average))
