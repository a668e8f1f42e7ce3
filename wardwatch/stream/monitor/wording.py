"""Why, in clinical words with values and units."""

from dataclasses import dataclass

import numpy as np

from wardwatch.clinical import scores
from wardwatch.clinical.arrays import Ints
from wardwatch.clinical.concepts import CONCEPTS
from wardwatch.models.frame import COLUMN
from wardwatch.stream.monitor.forecasting import Forecasting, precede
from wardwatch.stream.monitor.moment import BREATHING_SUPPORT, CONSCIOUSNESS, OXYGEN, Moment
from wardwatch.stream.monitor.readings import COMPARATORS, central_values
from wardwatch.stream.monitor.signals import NEWS2, SILENCE
from wardwatch.stream.monitor.stays import HOUR, INDEX, Stays
from wardwatch.stream.records import Explanation, Reason
from wardwatch.stream.rules import KINDS, LIMITS

REASONS_IN_ALERT = 4
COMPARE_HOURS = 6  # "up from" looks this far back
NOTABLE_CHANGE = {"temperature": 0.5, "spo2": 2, "ph": 0.05}  # otherwise a tenth of the value
_ACVPU = ("alert", "new confusion", "responds to voice", "responds to pain", "unresponsive")
_NEWS2_SOURCES = {"oxygen": (*OXYGEN, *BREATHING_SUPPORT), "consciousness": CONSCIOUSNESS}
_OTHER_INPUTS = {
    "earlier_course": "the earlier course, and findings taken together",
    "tests": "how many tests are being ordered",
    "elixhauser": "comorbidity",
    "charlson": "comorbidity",
    "pneumonia": "pneumonia diagnosis",
    "ward": "the kind of ward",
}


@dataclass(frozen=True)
class Grounds:
    """What an alert says, and the time of each reading it rests on."""

    title: str
    group: str
    reasons: list[Reason]
    basis: dict[str, float]
    model: str | None = None


class Wording:
    def __init__(self, stays: Stays, forecasting: Forecasting, give_reasons: bool) -> None:
        self._stays = stays
        self._forecasting = forecasting
        self._give_reasons = give_reasons

    def grounds(self, moment: Moment, places: Ints, kind: int) -> list[Grounds]:
        """For an alert of this kind on each of these places in the moment."""
        if kind < len(LIMITS):
            return [self._limit(moment, place, kind) for place in places.tolist()]
        if kind in (NEWS2, SILENCE):
            word = self._news2 if kind == NEWS2 else self._silence
            return [word(moment, place) for place in places.tolist()]
        number = [f.alert_kind for f in moment.forecasters].index(KINDS[kind])
        forecaster = moment.forecasters[number]
        explained = self.explain(moment, places, number) if self._give_reasons else None
        return [
            Grounds(
                title=f"{forecaster.title} {moment.risks[place, number]:.1%}",
                group=forecaster.alert_group,
                reasons=_strongest(explained[i]) if explained else [],
                basis={},
                model=forecaster.version,
            )
            for i, place in enumerate(places.tolist())
        ]

    def explain(
        self, moment: Moment, places: Ints, number: int, detailed: bool = False
    ) -> list[Explanation]:
        forecaster, rows = moment.forecasters[number], moment.rows[places]
        attributions = self._forecasting.attribute(rows, number, detailed)
        explanations = []
        for place, row, (shared, details) in zip(places, rows.tolist(), attributions, strict=True):
            weights = zip(shared.inputs, shared.weights.tolist(), strict=True) if shared else ()
            last, slope = forecaster.last_hour, forecaster.calibration.slope
            trigger = forecaster.trigger
            fixed = last if last and self._stays.hour[row] >= last else None
            reasons = [
                Reason(code, self._input(row, code, fixed, trigger), round(weight * slope, 4))
                for code, weight in sorted(weights, key=lambda pair: -pair[1])
                if abs(weight) >= 1e-4
            ]
            baseline = self._stays.log_odds[row, number] - sum(r.weight or 0 for r in reasons)
            risk = float(moment.risks[place, number])
            explanations.append(
                Explanation(
                    forecaster.name, forecaster.version, risk, float(baseline), reasons, details
                )
            )
        return explanations

    def _limit(self, moment: Moment, place: int, kind: int) -> Grounds:
        limit = LIMITS[kind]
        reasons = self._reasons(moment, place, {limit.code: None})
        return Grounds(limit.title, limit.group, reasons, _basis(moment, place, [limit.code]))

    def _news2(self, moment: Moment, place: int) -> Grounds:
        points = dict(zip(scores.NEWS2.parts, moment.news2_parts[place].tolist(), strict=True))
        times, current = moment.times[place], moment.current[place]
        scoring: dict[str, float | None] = {}
        for part in sorted((part for part in points if points[part] > 0), key=lambda p: -points[p]):
            sources = _NEWS2_SOURCES.get(part, (part,))
            code = max(sources, key=lambda c: (_supports(c, current[INDEX[c]]), times[INDEX[c]]))
            scoring[code] = points[part]
        reasons = self._reasons(moment, place, scoring)
        missing = [part for part in points if np.isnan(points[part])]
        if missing and self._give_reasons:
            labels = (CONCEPTS[part].label if part in CONCEPTS else part for part in missing)
            reasons.append(
                Reason("missing", f"not scored, so it may be higher: {', '.join(labels)}")
            )
        title = f"NEWS2 {moment.news2[place]:.0f}"
        return Grounds(title, "deterioration", reasons, _basis(moment, place, list(scoring)))

    def _silence(self, moment: Moment, place: int) -> Grounds:
        since = moment.now[place] - moment.newest_vital[place]
        text = "no vital signs yet" if np.isinf(since) else f"no vital signs for {_duration(since)}"
        return Grounds("No vital signs", "technical", [Reason("silence", text)], {})

    def _reasons(self, moment: Moment, place: int, codes: dict[str, float | None]) -> list[Reason]:
        if not self._give_reasons:
            return []
        row = int(moment.rows[place])
        return [Reason(code, self._reading(row, code), points) for code, points in codes.items()]

    def _input(self, row: int, code: str, fixed_at: int | None, trigger: str | None) -> str:
        if code in CONCEPTS and trigger:
            return self._before(row, code, trigger)
        if code in CONCEPTS:
            if fixed_at and self._stays.times[row, 0, INDEX[code]] > -np.inf:
                return f"{CONCEPTS[code].label} in the first {fixed_at} h"  # not today's reading
            return self._reading(row, code)
        details = self._stays.patients[row].details
        if code == "age":
            return "age not recorded" if details.age is None else f"age {details.age:.0f}"
        if code == "male":
            return {"M": "male", "F": "female"}.get(details.sex or "", "sex not recorded")
        if code == "hours_in_hospital_before":
            if details.hospital_admitted is None:
                return "time in hospital not recorded"
            before = max(0, self._stays.origin[row] - details.hospital_admitted.timestamp())
            return f"{_duration(before)} in hospital before this stay"
        return _OTHER_INPUTS.get(code, code)

    def _reading(self, row: int, code: str) -> str:
        stays, concept, index = self._stays, CONCEPTS[code], INDEX[code]
        value, time = float(stays.values[row, 0, index]), float(stays.times[row, 0, index])
        if time == -np.inf:
            return f"{concept.label} not {'recorded' if concept.unit == '1' else 'measured'}"
        if code == "acvpu":
            return _ACVPU[round(value)]
        if concept.unit == "1":
            return concept.label if value else f"no {concept.label}"
        comparator = COMPARATORS[stays.comparators[row, 0, index]] or ""
        text = f"{concept.label} {comparator}{concept.quantity(value)}"
        earlier = self._earlier(row, code, time)
        if abs(value - earlier) >= NOTABLE_CHANGE.get(code, max(abs(earlier) / 10, 1e-3)):
            text += f", {'up' if value > earlier else 'down'} from {concept.number(earlier)}"
        age = stays.clock[row] - time
        return f"{text} ({_duration(age)} ago)" if age > 2 * HOUR else text

    def _before(self, row: int, code: str, trigger: str) -> str:
        """The reading that a forecast of an event rests on, which may not be the latest."""
        stays, concept, index = self._stays, CONCEPTS[code], INDEX[code]
        usable = precede(stays.times[[row]], trigger)[0, :, index]
        if not usable.any():
            return f"{concept.label} not measured beforehand"
        place = usable.argmax()
        comparator = COMPARATORS[stays.comparators[row, place, index]] or ""
        text = f"{concept.label} {comparator}{concept.quantity(stays.values[row, place, index])}"
        return f"{text} beforehand" if place else text

    def _earlier(self, row: int, code: str, time: float) -> float:
        """What to compare a reading with: for a vital, where it stood some hours before."""
        stays, rows = self._stays, np.array([row])
        if CONCEPTS[code].kind == "vital":
            hour = min(stays.hour_of(rows, np.array([time]))[0], stays.hour[row])
            hours = np.arange(max(hour - COMPARE_HOURS, stays.oldest_hour(rows)[0]), hour)
            values = central_values(stays, rows, hours, np.array([COLUMN[code]]))
            if (values := values[~np.isnan(values)]).size:
                return float(values[0])
        return float(stays.values[row, 1, INDEX[code]])


def _supports(code: str, value: float) -> bool:
    """Whether this way of charting a NEWS2 part is one that scored."""
    if code == "gcs":
        return value < 15
    return value > (21 if code == "fio2" else 0) and code != "gcs_untestable"


def _strongest(explanation: Explanation) -> list[Reason]:
    return [r for r in explanation.reasons if (r.weight or 0) > 0][:REASONS_IN_ALERT]


def _basis(moment: Moment, place: int, codes: list[str]) -> dict[str, float]:
    return {code: float(moment.times[place, INDEX[code]]) for code in codes}


def _duration(seconds: float) -> str:
    if seconds < 2 * HOUR:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / HOUR:.0f} h" if seconds < 48 * HOUR else f"{seconds / HOUR / 24:.0f} days"
