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


class Rules(Struct, forbid_unknown_fields=True, kw_only=True):
    """One table of rules. What it leaves out comes from the table it refines."""

    shadow: bool | None = None
    off: list[str] | None = None  # kinds that never alert
    limits: dict[str, float] = {}  # by kind
    spo2_low_scale_2: Annotated[float, Meta(ge=50, le=100)] | None = None
    priorities: dict[str, Priority] = {}  # by kind, for limits and silence
    news2_medium: Points | None = None
    news2_high: Points | None = None
    persist_seconds: Annotated[float, Meta(ge=0, le=600)] | None = None
    settle_minutes: dict[str, Minutes] = {}  # by kind: how long recovery must last
    quiet_minutes: dict[str, Minutes] = {}  # by kind: the least time between two alerts
    escalate_minutes: dict[Priority, SomeMinutes] = {}
    longest_snooze_minutes: SomeMinutes | None = None
    vitals_stale_minutes: SomeMinutes | None = None
    labs_stale_minutes: SomeMinutes | None = None
    fast_feed_silence_minutes: SomeMinutes | None = None

    def __post_init__(self) -> None:
        limits = {limit.kind: CONCEPTS[limit.code] for limit in LIMITS}
        _check_kinds("off", self.off or (), KINDS)
        _check_kinds("limits", self.limits, limits)
        _check_kinds("priorities", self.priorities, (*limits, "silence"))
        _check_kinds("settle_minutes", self.settle_minutes, KINDS)
        _check_kinds("quiet_minutes", self.quiet_minutes, KINDS)
        for kind, threshold in self.limits.items():
            concept = limits[kind]
            if not concept.low <= threshold <= concept.high:
                raise ValueError(f"limits.{kind} must be {concept.low:g} to {concept.high:g}")
            opposite = self.limits.get(kind.replace("_low", "_high"), threshold)
            if opposite < threshold:
                raise ValueError(f"limits.{kind} is above the matching high limit")
        if self.news2_medium and self.news2_high and self.news2_medium > self.news2_high:
            raise ValueError("news2_medium is above news2_high")

    def refined(self, changes: "Rules") -> "Rules":
        merged: dict[str, Any] = msgspec.structs.asdict(self)
        for key, value in msgspec.structs.asdict(changes).items():
            if value is not None:
                merged[key] = merged[key] | value if isinstance(value, dict) else value
        return Rules(**merged)


def _check_kinds(key: str, given: Any, allowed: Any) -> None:
    for kind in given:
        if kind not in allowed:
            raise ValueError(f"unknown kind in {key}.{kind}; choose from {', '.join(allowed)}")


DEFAULTS = Rules(
    shadow=False,
    off=[],
    limits={limit.kind: limit.threshold for limit in LIMITS},
    spo2_low_scale_2=83,  # where NEWS2 gives 3 points; 88 is within these patients' target
    priorities={limit.kind: "high" for limit in LIMITS} | {"silence": "medium"},  # type: ignore[arg-type]
    news2_medium=5,
    news2_high=7,
    persist_seconds=30,
    settle_minutes={limit.kind: 30.0 for limit in LIMITS}
    | {"news2": 90.0, "silence": 0.0}
    | dict.fromkeys(FORECAST_KINDS, 180.0),
    quiet_minutes=dict.fromkeys(KINDS, 0.0) | dict.fromkeys(FORECAST_KINDS, 12 * 60.0),
    escalate_minutes={"high": 10, "medium": 30},
    longest_snooze_minutes=4 * 60,
    vitals_stale_minutes=4 * 60,
    labs_stale_minutes=48 * 60,
    fast_feed_silence_minutes=5,
)


class Rulebook(Struct, forbid_unknown_fields=True, kw_only=True):
    """The hospital's `[rules]`, and each ward's `[wards.NAME]`."""

    rules: Rules = msgspec.field(default_factory=Rules)
    wards: dict[str, Rules] = {}

    def __post_init__(self) -> None:
        # Two tables can each be sound and still contradict each other.
        for ward in (None, *self.wards):
            try:
                self.for_ward(ward)
            except ValueError as error:
                raise ValueError(f"{f'wards.{ward}' if ward else 'rules'}: {error}") from None

    def for_ward(self, ward: str | None) -> Rules:
        """Every rule, as it applies on this ward."""
        return DEFAULTS.refined(self.rules).refined(self.wards.get(ward or "", Rules()))
