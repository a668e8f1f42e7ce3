"""Versions of results: which are new, which replace an earlier one, and which are only repeats."""

from collections.abc import MutableMapping
from datetime import datetime

from wardwatch.clinical.concepts import CONCEPTS
from wardwatch.clinical.messages import MAX_VALUES, Correct, Correction, Observe, Value
from wardwatch.formats.events import Event, Result
from wardwatch.formats.registry.records import UNPLACED, Decision, Readings, Version

KEPT_VERSIONS = 32  # of each concept of each patient
_GCS_PARTS = ("gcs_eye", "gcs_verbal", "gcs_motor")
_REASONS = {False: "corrected by its sender", True: "withdrawn by its sender"}


def _family(code: str) -> str:
    """A GCS is kept with its parts, since `not testable` can replace any of them."""
    return "gcs" if code.startswith("gcs") else code


_FAMILIES = {_family(code) for code in CONCEPTS}


class Changes:
    """What one event does to a patient's readings."""

    def __init__(self) -> None:
        self.added: dict[datetime, list[Value]] = {}
        self.mended: dict[datetime, list[Correction]] = {}
        self.revision = 0  # tells the monitor a change back to an earlier text from a repeat

    def add(self, time: datetime, result: Result) -> None:
        if result.value is not None:
            value = Value(result.code, result.value, None, result.comparator)
            self.added.setdefault(time, []).append(value)

    def mend(self, time: datetime, correction: Correction) -> None:
        added = self.added.get(time, [])
        wrong = [v for v in added if (v.code, v.value) == (correction.code, correction.was)]
        if not wrong:
            self.mended.setdefault(time, []).append(correction)
            return
        added.remove(wrong[0])  # it came in this same event, so nobody has seen it
        if correction.value is not None:
            added.append(Value(correction.code, correction.value, None, correction.comparator))

    def messages(self, event: Event) -> list[Readings]:
        """With no stay yet. A result that moves in time leaves one place, then enters another."""
        messages: list[Readings] = []
        for time, corrections in self.mended.items():
            reason = _REASONS[all(correction.value is None for correction in corrections)]
            for start in range(0, len(corrections), MAX_VALUES):
                some = corrections[start : start + MAX_VALUES]
                messages.append(Correct(stay=UNPLACED, time=time, values=some, reason=reason))
        for time, values in self.added.items():
            for start in range(0, len(values), MAX_VALUES):
                messages.append(
                    Observe(stay=UNPLACED, time=time, values=values[start:][:MAX_VALUES])
                )
        for message in messages:
            message.id = f"{event.id}-{self.revision}" if self.revision else event.id
            if event.known is not None and event.known > message.time:
                message.known = event.known
        return messages


class Ledger:
    def __init__(self, versions: MutableMapping[str, list[Version]]) -> None:
        self._versions = versions

    def enter(self, patient: str, event: Event, decision: Decision) -> list[Readings]:
        changes = Changes()
        for result in event.results:
            if result.key is not None:
                decision.used |= self._enter(patient, event.id, result, changes, decision)
            else:
                decision.used |= _unremembered(result, changes, decision)
        for time in {r.time for r in event.results if r.code.startswith("gcs_") and r.time}:
            if total := self._gcs_total(patient, time):
                self._enter(patient, event.id, total, changes, decision)
        return changes.messages(event)

    def move(self, source: str, target: str | None) -> None:
        """Give one patient's versions to another or, with no target, forget them."""
        for family in _FAMILIES:
            if (moved := self._versions.pop(f"{source}|{family}", None)) and target:
                versions = moved + self._versions.get(f"{target}|{family}", [])
                self._versions[f"{target}|{family}"] = versions[-KEPT_VERSIONS:]

    def _enter(
        self, patient: str, event: str, result: Result, changes: Changes, decision: Decision
    ) -> bool:
        """Whether the result says anything, even if it has been said before."""
        place = f"{patient}|{_family(result.code)}"
        versions = self._versions.get(place, [])
        own = [version for version in versions if version.key == result.key]
        earlier = _replaced(result, own)
        if _is_stale(event, result, own, earlier):
            return True
        status = earlier and ("preliminary" if earlier.preliminary else "final")
        if earlier and earlier.event == event and result.status == status:
            earlier = None  # two values in one message, as from two sensors
        time = result.time or (earlier.time if earlier else None)
        if earlier is None:
            if not _unremembered(result, changes, decision):
                return False
        elif time is not None:
            earlier.current, changes.revision = False, len(own)
            _replace(earlier, result, time, changes)
        if result.key and time:
            preliminary = result.status == "preliminary"
            new = Version(
                result.key, event, result.code, time, result.value, result.comparator, preliminary
            )
            self._versions[place] = [*versions, new][-KEPT_VERSIONS:]
        return True

    def _gcs_total(self, patient: str, time: datetime) -> Result | None:
        """The parts may come one by one, and each may be corrected alone."""
        versions = self._versions.get(f"{patient}|gcs", [])
        then = [version for version in versions if version.current and version.time == time]
        given = {v.code: v.value for v in then if v.key != "sum" and v.value is not None}
        summed = any(version.key == "sum" for version in then)
        if set(given) == set(_GCS_PARTS):
            total = sum(given.values())
            return Result("gcs", time, "corrected" if summed else "final", total, key="sum")
        return Result("gcs", time, "retracted", key="sum") if summed else None


def _replaced(result: Result, own: list[Version]) -> Version | None:
    current = [version for version in own if version.current]
    for version in reversed(current):
        if result.scope == "result" or version.time == result.time:
            return version
    # Some laboratories give each version of a result a time of its own.
    if result.scope == "order" and len(current) == 1:
        finalised = result.status == "final" and current[0].preliminary
        if finalised or result.status in ("corrected", "retracted"):
            return current[0]
    return None


def _is_stale(event: str, result: Result, own: list[Version], earlier: Version | None) -> bool:
    """A message sent again, or overtaken, must not undo the correction that followed it."""
    if earlier and earlier.value is not None and not earlier.preliminary:
        if result.status == "preliminary":
            return True
        if result.scope == "result" and result.status != "final":
            own = [earlier]  # a resource can be corrected back to a text that it had before
    return any(
        (version.event, version.code, version.value) == (event, result.code, result.value)
        and result.time in (None, version.time)
        for version in own
    )


def _replace(earlier: Version, result: Result, time: datetime, changes: Changes) -> None:
    same_place = (earlier.code, earlier.time) == (result.code, time)
    if earlier.value is None:
        changes.add(time, result)
    elif not same_place or result.value is None:
        changes.mend(earlier.time, Correction(earlier.code, None, was=earlier.value))
        changes.add(time, result)
    elif (earlier.value, earlier.comparator) != (result.value, result.comparator):
        changes.mend(
            time, Correction(result.code, result.value, None, result.comparator, earlier.value)
        )


def _unremembered(result: Result, changes: Changes, decision: Decision) -> bool:
    """With no earlier version at hand, a correction goes by its concept and time."""
    if result.status == "absent":
        return False
    if result.time is None:
        reason = f"a {result.code} result is withdrawn, but it has no time and was never seen"
        decision.refuse("unknown_result", reason)
        return False
    if result.status in ("corrected", "retracted"):
        changes.mend(result.time, Correction(result.code, result.value, None, result.comparator))
    else:
        changes.add(result.time, result)
    return True
