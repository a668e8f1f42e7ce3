"""Alert rules: what can alert, the starting defaults, and each ward's changes to them."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from wardwatch.clinical.concepts import CONCEPTS
from wardwatch.stream.records import Priority


@dataclass(frozen=True)
class Limit:
    code: str
    side: Literal["low", "high"]
    threshold: float
    inclusive: bool
    margin: float  # this far back from the threshold is recovery; this much further is worse
    title: str
    group: str

    @property
    def kind(self) -> str:
        return f"{self.code}_{self.side}"


LIMITS = (
    Limit("heart_rate", "low", 40, True, 5, "Heart rate low", "circulation"),
    Limit("heart_rate", "high", 131, True, 15, "Heart rate high", "circulation"),
    Limit("sbp", "low", 90, True, 10, "Systolic pressure low", "circulation"),
    Limit("map", "low", 60, False, 8, "Mean pressure low", "circulation"),
    Limit("spo2", "low", 88, True, 4, "SpO2 low", "breathing"),
    Limit("resp_rate", "low", 8, True, 3, "Respiratory rate low", "breathing"),
    Limit("resp_rate", "high", 30, True, 6, "Respiratory rate high", "breathing"),
    Limit("lactate", "high", 4, True, 1, "Lactate high", "circulation"),
    Limit("potassium", "low", 2.5, False, 0.3, "Potassium low", "laboratory"),
    Limit("potassium", "high", 6.5, True, 0.5, "Potassium high", "laboratory"),
    Limit("glucose", "low", 54, False, 14, "Glucose low", "laboratory"),
)
FORECAST_KINDS = ("sepsis", "deterioration", "urb65_day3", "blood_culture")
KINDS = (*(limit.kind for limit in LIMITS), "news2", "silence", *FORECAST_KINDS)

Minutes = Annotated[float, Meta(ge=0, le=7 * 24 * 60)]
SomeMinutes = Annotated[float, Meta(ge=1, le=7 * 24 * 60)]
Points = Annotated[int, Meta(ge=1, le=20)]

_BY_KIND: dict[str, dict[str, Any]] = {
    "limits": {limit.kind: limit.threshold for limit in LIMITS},
    "priorities": {limit.kind: "high" for limit in LIMITS} | {"silence": "medium"},
    "settle_minutes": dict.fromkeys(KINDS, 180)
    | {limit.kind: 30 for limit in LIMITS if CONCEPTS[limit.code].kind == "lab"}
    | {"silence": 0},
    "quiet_minutes": dict.fromkeys(KINDS, 0) | dict.fromkeys(FORECAST_KINDS, 12 * 60),
    "escalate_minutes": {"high": 10, "medium": 30, "low": None},
}


class Rules(Struct, forbid_unknown_fields=True, kw_only=True):
    """The rules of one ward, with their starting defaults. Those by kind are in `_BY_KIND`."""

    shadow: bool = False
    off: list[str] = []  # kinds that never alert
    limits: dict[str, float] = {}
    # Where NEWS2 gives 3 points. The usual 88 is within these patients' target.
    spo2_low_scale_2: Annotated[float, Meta(ge=50, le=100)] = 83
    priorities: dict[str, Priority] = {}
    news2_medium: Points = 5
    news2_high: Points = 7
    persist_seconds: Annotated[float, Meta(ge=0, le=600)] = 30
    settle_minutes: dict[str, Minutes] = {}  # how long recovery must last
    fast_feed_settle_minutes: Minutes = 30  # at most, where every second is watched
    quiet_minutes: dict[str, Minutes] = {}  # the least time between two alerts of one priority
    escalate_minutes: dict[str, SomeMinutes | None] = {}  # by priority
    longest_snooze_minutes: SomeMinutes = 4 * 60
    vitals_stale_minutes: SomeMinutes = 4 * 60
    labs_stale_minutes: SomeMinutes = 48 * 60
    fast_feed_silence_minutes: SomeMinutes = 5

    def __post_init__(self) -> None:
        for key, allowed in (("off", KINDS), *_BY_KIND.items()):
            for name in getattr(self, key):
                if name not in allowed:
                    raise ValueError(f"unknown key {key}.{name}; choose from {', '.join(allowed)}")
        for key, defaults in _BY_KIND.items():
            setattr(self, key, defaults | getattr(self, key))
        for limit in LIMITS:
            concept, threshold = CONCEPTS[limit.code], self.limits[limit.kind]
            if not concept.low <= threshold <= concept.high:
                raise ValueError(f"limits.{limit.kind} must be {concept.low:g} to {concept.high:g}")
            if threshold > self.limits.get(f"{limit.code}_high", threshold):
                raise ValueError(f"limits.{limit.kind} is above limits.{limit.code}_high")
        if self.news2_medium > self.news2_high:
            raise ValueError("news2_medium is above news2_high")


class Rulebook(Struct, forbid_unknown_fields=True, kw_only=True):
    """The hospital's `[rules]`, and each `[wards.NAME]` table's changes to them."""

    rules: dict[str, Any] = {}
    wards: dict[str, dict[str, Any]] = {}

    def __post_init__(self) -> None:
        for ward in (None, *self.wards):
            try:
                self.for_ward(ward)
            except msgspec.ValidationError as error:
                raise ValueError(f"[{f'wards.{ward}' if ward else 'rules'}]: {error}") from None

    def for_ward(self, ward: str | None) -> Rules:
        merged = dict(self.rules)
        for key, value in self.wards.get(ward or "", {}).items():
            both_tables = isinstance(value, dict) and isinstance(merged.get(key), dict)
            merged[key] = merged[key] | value if both_tables else value
        return msgspec.convert(merged, Rules)
