"""From one HL7 v2 message to events."""

from contextlib import suppress
from datetime import datetime

from wardwatch.clinical.concepts import UnusableValue
from wardwatch.clinical.messages import Rejection
from wardwatch.formats.coded import Dialect
from wardwatch.formats.events import Event, Kind, Refused, fingerprint
from wardwatch.formats.hl7.patients import add_patient, add_visit, identifiers
from wardwatch.formats.hl7.results import Order, add_order
from wardwatch.formats.hl7.syntax import EMPTY, Segment
from wardwatch.formats.hl7.times import SenderClock

_EVENTS: dict[str, dict[str, Kind]] = {
    "ORU": dict.fromkeys(("R01", "R30", "R31", "R32"), "results"),
    "ADT": {
        **dict.fromkeys(("A01", "A04", "A06"), "admit"),
        **dict.fromkeys(("A02", "A17"), "transfer"),
        "A03": "discharge",
        **dict.fromkeys(("A07", "A08", "A28", "A31"), "update"),
        "A11": "cancel_admit",
        "A12": "cancel_transfer",
        "A13": "cancel_discharge",
        **dict.fromkeys(("A18", "A34", "A40", "A47"), "merge"),
    },
}


class _Group:
    """The segments about one patient. A message may hold several groups."""

    def __init__(self) -> None:
        self.segments: dict[str, Segment] = {}
        self.orders = [Order()]

    def __getitem__(self, name: str) -> Segment:
        return self.segments.get(name, EMPTY)


def read_events(
    segments: list[Segment], dialect: Dialect, near: datetime | None = None
) -> list[Event]:
    """One event for each patient in the message. `near` is about when it was sent."""
    header = segments[0]
    evn = next((segment for segment in segments[1:4] if segment.name == "EVN"), EMPTY)
    kind, trigger = _kind(header, evn)
    clock = SenderClock(header.text(7), dialect.timezone, near)
    sender = f"{header.raw(3)}|{header.raw(4)}"
    # Some senders reuse control ids, and some stamp a resent message anew.
    body = "\r".join(["|".join(segment.fields).rstrip("| ") for segment in segments[1:]])
    identity = fingerprint(sender, header.raw(10), trigger, body)
    events = []
    for place, group in enumerate(_groups(segments[1:])):
        event = Event(kind=kind, id=f"{identity}-{place}", known=clock.sent)
        add_patient(event, group["PID"], dialect.authority)
        add_visit(event, group["PV1"])
        for order in group.orders:
            add_order(event, order, sender, clock, dialect.dictionary)
        if kind == "results":
            _finish_results(event, group, clock)
        else:
            _finish_adt(event, group, evn, clock, dialect)
        if trigger in ("A01", "A06"):
            event.setting = "inpatient"
        events.append(event)
    return events


def _kind(header: Segment, evn: Segment) -> tuple[Kind, str]:
    version, family = header.text(12), header.text(9).upper()
    if version and not version.startswith("2."):
        raise Refused("unsupported_version", "only HL7 version 2 is read", "MSH-12")
    if family not in _EVENTS:
        raise Refused("unsupported_type", "only ADT and ORU messages are read", "MSH-9")
    trigger = (header.text(9, 2) or evn.text(1)).upper() or ("R01" if family == "ORU" else "")
    if trigger not in _EVENTS[family]:
        reason = f"of {family} messages, only these are read: {' '.join(sorted(_EVENTS[family]))}"
        raise Refused("unsupported_event", reason, "MSH-9")
    return _EVENTS[family][trigger], trigger


def _groups(segments: list[Segment]) -> list[_Group]:
    groups = [group := _Group()]
    for segment in segments:
        if segment.name == "MSH":
            raise Refused("malformed", "a second message begins inside this one", "MSH")
        if segment.name == "OBX":
            group.orders[-1].observations.append(segment)
        elif segment.name == "OBR":
            group.orders.append(Order(segment))
        elif segment.name == "SPM":
            group.orders[-1].specimen = segment
        elif segment.name in ("PID", "PV1", "MRG"):
            if segment.name == "PID" and "PID" in group.segments:
                groups.append(group := _Group())
            group.segments.setdefault(segment.name, segment)
    return groups


def _finish_results(event: Event, group: _Group, clock: SenderClock) -> None:
    with suppress(UnusableValue):  # neither time is needed to use the results
        event.admitted = clock.read(group["PV1"].text(44))
    with suppress(UnusableValue):
        reported = [time for o in group.orders if (time := clock.read(o.request.text(22)))]
        # A corrected report often keeps the time of the first one.
        if reported and all(r.status not in ("corrected", "retracted") for r in event.results):
            event.known = max(reported)
    if not event.results and not event.rejected:
        event.rejected.append(Rejection(cause="nothing_to_use", reason="no result has a value"))


def _finish_adt(
    event: Event, group: _Group, evn: Segment, clock: SenderClock, dialect: Dialect
) -> None:
    if not event.patient:
        raise Refused("no_patient", "the message has no patient identifier", "PID-3")
    if event.kind == "merge":
        event.retired = identifiers(group["MRG"], 1, dialect.authority)
        if not event.retired:
            raise Refused("no_patient", "the merge names no identifier to retire", "MRG-1")
    pv1 = group["PV1"]
    own = {"admit": [(pv1, 44)], "discharge": [(pv1, 45)]}.get(event.kind, [])
    stamps = [(f"{s.name}-{n}", s.text(n)) for s, n in (*own, (evn, 6), (evn, 2)) if s.text(n)]
    source, stamp = stamps[0] if stamps else ("MSH-7", "")
    try:
        event.time = clock.read_or_sent(stamp)
    except UnusableValue as problem:
        raise Refused(problem.cause, str(problem), source) from None
    if event.time is None:
        raise Refused("no_time", "the message has no time", source)
    with suppress(UnusableValue):
        event.admitted = clock.read(pv1.text(44))
