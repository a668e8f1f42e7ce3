"""Who and where: the PID, PV1 and MRG segments."""

from typing import Literal

from wardwatch.formats.events import (
    MAX_IDENTIFIERS,
    MAX_TEXT,
    RECORD_NUMBERS,
    Event,
    Identifier,
    Person,
    Place,
    Refused,
    Setting,
    birth_date,
)
from wardwatch.formats.hl7.syntax import NULL, Segment

_SETTINGS: dict[str, Setting] = {
    **dict.fromkeys("IEB", "inpatient"),
    **dict.fromkeys("OPRCN", "outpatient"),
}
_SEXES: dict[str, Literal["F", "M"]] = {"F": "F", "M": "M"}


def identifiers(segment: Segment, field: int, authority: str) -> list[Identifier]:
    """The record numbers in a list of identifiers or, failing any, the first of the others."""
    marks = segment.marks
    numbers: list[Identifier] = []
    others: list[Identifier] = []
    for repeat in segment.repeats(field)[:MAX_IDENTIFIERS]:
        value, _, _, issuer, kind, *_ = (*repeat.split(marks.component), "", "", "", "")
        name, universal, scheme, *_ = (*map(marks.text, issuer.split(marks.sub)), "", "")
        value = marks.text(value)
        if max(len(value), len(name), len(universal)) > MAX_TEXT:
            reason = f"an identifier may hold at most {MAX_TEXT} characters"
            raise Refused("too_large", reason, f"{segment.name}-{field}")
        if universal and scheme == "ISO":
            universal = f"urn:oid:{universal}"  # as FHIR names the same authority
        issuers = [known for known in (name, universal) if known] or [authority]
        if value:
            found = numbers if marks.text(kind).upper() in RECORD_NUMBERS else others
            found += [Identifier(value, known) for known in issuers]
    return numbers or others[:1]


def add_patient(event: Event, pid: Segment, authority: str) -> None:
    event.patient = identifiers(pid, 3, authority) or identifiers(pid, 2, authority)
    family, given, *_ = (*pid.components(5), "")
    sex = pid.text(8)[:1].upper()
    faults = [] if event.kind == "results" else event.rejected  # a monitor repeats its own
    event.person = Person(
        name="" if pid.raw(5) == NULL else f"{given} {family}".strip()[:MAX_TEXT] or None,
        born=birth_date(pid.text(7), "PID-7", faults),
        sex=_SEXES.get(sex, "U") if sex or pid.raw(8) == NULL else None,
    )
    if account := pid.text(18):
        event.visit["account"] = account[:MAX_TEXT]


def add_visit(event: Event, pv1: Segment) -> None:
    event.setting = _SETTINGS.get(pv1.text(2).upper())
    ward, room, bed, *_ = (*pv1.components(3), "", "")
    if ward or room or bed:
        bed = f"{room}-{bed}" if room and bed else room or bed
        event.place = Place(ward[:MAX_TEXT] or None, bed[:MAX_TEXT] or None)
    if number := pv1.text(19):
        event.visit = {"number": number[:MAX_TEXT], **event.visit}
