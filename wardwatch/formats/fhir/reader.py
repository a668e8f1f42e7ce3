"""From a FHIR document to events."""

from collections.abc import Callable, Iterable
from datetime import datetime
from typing import TypeVar

from wardwatch.clinical.intake import EARLIEST, LATEST
from wardwatch.formats.coded import Dialect
from wardwatch.formats.events import Event, Refused
from wardwatch.formats.fhir.documents import Document, Item
from wardwatch.formats.fhir.observations import observation_events
from wardwatch.formats.fhir.patients import encounter_events, patient_events

READERS: dict[str, Callable[[Item, Document, Dialect], list[Event]]] = {
    "Patient": patient_events,
    "Encounter": encounter_events,
    "Observation": observation_events,
}
_RANKS = {"admit": 0, "discharge": 2, "cancel_admit": 2}  # among events of one moment

_Tag = TypeVar("_Tag")


def read_events(document: Document, dialect: Dialect) -> list[tuple[Item, Event]]:
    """The events of every item. An item that gives none says why in its `refused`."""
    found: list[tuple[Item, Event]] = []
    holders = {item.group or item.container for item in document.items}
    for item in document.items:
        if item.refused is not None or item.kind == "Bundle":
            continue
        try:
            if item.kind in READERS:
                found += [(item, event) for event in READERS[item.kind](item, document, dialect)]
            elif item not in holders:
                item.refused = Refused("nothing_to_use", _unused(item.kind))
        except Refused as refused:
            item.refused = refused
    return found


def in_order(tagged: Iterable[tuple[_Tag, Event]]) -> list[tuple[_Tag, Event]]:
    """Resources come in any order: put patients first, and the rest as it happened.

    Versions of one result keep their order, and none is known before the one it replaces.
    """
    latest: dict[str, datetime] = {}

    def moment(pair: tuple[_Tag, Event]) -> tuple[datetime, int]:
        event = pair[1]
        if event.kind in ("update", "merge"):
            return EARLIEST, -1
        if event.kind == "admit":
            return event.admitted or event.time or EARLIEST, 0
        keys = [result.key for result in event.results if result.key]
        earlier = [latest[key] for key in keys if key in latest]
        if earlier and any(r.status in ("corrected", "retracted") for r in event.results):
            event.known = max(*earlier, event.known or EARLIEST)
        times = [event.time, event.known, *(result.time for result in event.results)]
        time = max(filter(None, times), default=None)
        if time is not None:
            latest.update(dict.fromkeys(keys, time))
        return time or LATEST, _RANKS.get(event.kind, 1)

    return sorted(tagged, key=moment)


def _unused(kind: str) -> str:
    if kind == "DiagnosticReport":
        return "the report's results are not included; send its Observation resources"
    return f"only Observation, Patient and Encounter resources are read, not {kind[:40]}"
