"""Each ward's inputs, charting, risks and alerts, sampled from closed hours and watched for drift.

A stay gives one sample of each level every 12 hours, and one of each rate every 24.
"""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from msgspec import Struct

from wardwatch.clinical.concepts import CONCEPTS, HOURLY
from wardwatch.models.drift import Shift, Signal
from wardwatch.stream.records import Alert, Bed, Hour
from wardwatch.stream.rules import FORECAST_KINDS

LEVEL_HOURS, RATE_HOURS = 12, 24
MOST_PLACES = 200  # wards beyond these count only in the whole hospital
ALL_KINDS = "all"
_MEASURED = frozenset(c for c in HOURLY if CONCEPTS[c].kind in ("vital", "bedside", "lab"))

Aspect = Literal["value", "charting", "risk", "alerts"]


class Where(Struct, frozen=True):
    ward: str | None  # None for the whole hospital, where a laboratory's change shows soonest
    simulated: bool


class Place(Struct):
    where: Where
    signals: dict[Aspect, dict[str, Signal]] = {}
    scales: dict[str, str | None] = {}  # the calibration that each risk's signal has learnt
    hours: int = 0
    alerts: int = 0

    def signal(self, aspect: Aspect, name: str) -> Signal:
        named = self.signals.setdefault(aspect, {})
        if name not in named:
            named[name] = Signal(is_rate=aspect in ("charting", "alerts"))
        return named[name]


class Alarm(Struct):
    where: Where
    aspect: Aspect
    name: str  # a concept, a forecast, or a kind of alert
    shift: Shift


@dataclass
class _Day:
    """One stay's 24 hours so far."""

    ward: str | None
    hours: int = 0
    charted: Counter[str] = field(default_factory=Counter)
    alerts: Counter[str] = field(default_factory=Counter)
    sampled: set[str] = field(default_factory=set)


class DriftWatch:
    def __init__(self, places: list[Place] | None = None) -> None:
        self.places = {place.where: place for place in places or ()}
        self.unsaved: dict[Where, None] = {}
        self._days: dict[str, _Day] = {}

    def take_alert(self, alert: Alert) -> None:
        if alert.seq == 1:
            for place in self._places(alert.ward, alert.simulated):
                place.alerts += 1
            if day := self._days.get(alert.stay):
                day.alerts.update((alert.kind, ALL_KINDS))

    def take_hour(self, hour: Hour, bed: Bed, now: float) -> None:
        day = self._days.get(hour.stay)
        if day is None or day.ward != bed.ward:
            day = self._days[hour.stay] = _Day(bed.ward)
        day.hours += 1
        day.charted.update(measured := hour.values.keys() & _MEASURED)
        risks = {
            name: figure
            for name, figure in hour.figures.items()
            if figure.calibration and figure.status == "ok" and name not in day.sampled
        }
        for place in self._places(bed.ward, bed.simulated):
            place.hours += 1
            for code in measured - day.sampled:
                place.signal("value", code).add(hour.stay, hour.values[code], now)
            for name, figure in risks.items():
                if place.scales.setdefault(name, figure.calibration) != figure.calibration:
                    place.scales[name] = figure.calibration  # a new model is a known change
                    del place.signals["risk"][name]
                place.signal("risk", name).add(hour.stay, figure.value or 0, now)
            if day.hours == RATE_HOURS:
                self._close_day(place, hour.stay, day, now)
        day.sampled |= measured | risks.keys()
        if day.hours == RATE_HOURS:
            self._days[hour.stay] = _Day(bed.ward)
        elif day.hours % LEVEL_HOURS == 0:
            day.sampled.clear()

    def forget(self, stay: str) -> None:
        self._days.pop(stay, None)

    def alarms(self) -> list[Alarm]:
        """One for the whole hospital stands for those of its wards."""
        found = {
            (place.where, aspect, name): Alarm(place.where, aspect, name, signal.shift)
            for place in self.places.values()
            for aspect, named in place.signals.items()
            for name, signal in named.items()
            if signal.shift
        }
        shown = [
            alarm
            for (where, aspect, name), alarm in found.items()
            if where.ward is None or (Where(None, where.simulated), aspect, name) not in found
        ]
        return sorted(shown, key=lambda alarm: -alarm.shift.since)

    def accept(self, where: Where, aspect: Aspect, name: str, time: float) -> None:
        """Take as normal a shift that had been noticed by then."""
        for place in self.places.values():
            inside = where in (place.where, Where(None, place.where.simulated))
            signal = place.signals.get(aspect, {}).get(name)
            if inside and signal and signal.shift and signal.shift.since <= time:
                signal.accept()
                self.unsaved[place.where] = None

    def _close_day(self, place: Place, stay: str, day: _Day, now: float) -> None:
        for code in day.charted.keys() | place.signals.get("charting", {}).keys():
            place.signal("charting", code).add(stay, day.charted[code], now)
        for kind in (ALL_KINDS, *FORECAST_KINDS):
            place.signal("alerts", kind).add(stay, day.alerts[kind], now)

    def _places(self, ward: str | None, simulated: bool) -> list[Place]:
        places = []
        for where in dict.fromkeys((Where(None, simulated), Where(ward, simulated))):
            if where not in self.places:
                if where.ward is not None and len(self.places) >= MOST_PLACES:
                    continue
                self.places[where] = Place(where)
            self.unsaved[where] = None
            places.append(self.places[where])
        return places
