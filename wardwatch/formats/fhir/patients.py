"""Who and where: Patient and Encounter resources, and references to them."""

from datetime import datetime
from typing import Literal
from urllib.parse import parse_qs

from wardwatch.clinical.concepts import UnusableValue
from wardwatch.formats.coded import Dialect
from wardwatch.formats.events import (
    MAX_IDENTIFIERS,
    MAX_TEXT,
    RECORD_NUMBERS,
    RESOURCE_ID,
    Event,
    Identifier,
    Kind,
    Person,
    Place,
    Refused,
    Setting,
    Visit,
    birth_date,
    fingerprint,
)
from wardwatch.formats.fhir import resources
from wardwatch.formats.fhir.documents import Document, Item, literal_target
from wardwatch.formats.fhir.resources import Encounter, Patient, Reference, Whereabouts
from wardwatch.formats.fhir.times import read_if_possible, read_time

_SEXES: dict[str, Literal["F", "M"]] = {"female": "F", "male": "M"}
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("arrived", "triaged", "in-progress", "onleave"), "admit"),
    "finished": "discharge",
    **dict.fromkeys(("cancelled", "entered-in-error"), "cancel_admit"),
}
_SETTINGS: dict[str, Setting] = {
    **dict.fromkeys(("IMP", "ACUTE", "NONAC", "EMER", "OBSENC", "SS"), "inpatient"),
    **dict.fromkeys(("AMB", "FLD", "HH", "PRENC", "VR"), "outpatient"),
}


def patient_events(item: Item, document: Document, dialect: Dialect) -> list[Event]:
    patient, own = item.read(Patient), _identifiers(item, dialect)
    names = sorted(patient.name, key=lambda name: name.use in ("old", "maiden", "nickname"))
    written = [n.text or " ".join(filter(None, [*n.given[:1], n.family])) for n in names]
    identity = fingerprint(item.id, item.raw)
    events = [update := Event(kind="update", id=identity, patient=own, snapshot=True)]
    update.person = Person(
        name=written[0][:MAX_TEXT] or None if written else None,
        born=birth_date(patient.birth_date, "birthDate", update.rejected),
        sex=_SEXES.get(patient.gender.lower(), "U") if patient.gender else None,
    )
    for link in patient.link:
        other = identify(link.other, item, document, dialect)
        if other and link.type in ("replaces", "replaced-by"):
            survivor, retired = (own, other) if link.type == "replaces" else (other, own)
            if link.type == "replaced-by":
                update.person = None  # a retired record's details are not the survivor's
            merge = Event(kind="merge", id=identity, patient=survivor, retired=retired)
            merge.snapshot = True
            events.append(merge)
    return events


def encounter_events(item: Item, document: Document, dialect: Dialect) -> list[Event]:
    encounter = item.read(Encounter)
    if encounter.status not in _KINDS:
        raise Refused("nothing_to_use", f"an encounter that is {encounter.status} opens no stay")
    event = Event(
        kind=_KINDS[encounter.status],
        id=fingerprint(item.id, item.raw),
        patient=identify(encounter.subject, item, document, dialect),
        visit=_visit(item),
        setting=_SETTINGS.get(encounter.kind.code) if encounter.kind else None,
        snapshot=True,
    )
    present = _present(encounter.location)
    event.place = _place(present)
    period, zone = encounter.period or resources.Period(), dialect.timezone
    try:
        event.admitted = read_time(period.start, zone)
        ended = read_time(period.end, zone) if event.kind == "discharge" else None
    except UnusableValue as problem:
        raise Refused(problem.cause, str(problem), "period") from None
    if event.kind == "admit":
        moves = [read_if_possible(at.period.start, zone) for at in present if at.period]
        times: list[datetime] = [time for time in (event.admitted, *moves) if time is not None]
        event.time = max(times, default=None)
    else:
        event.time = ended or read_if_possible(item.updated, zone)
    return [event]


def identify(
    reference: Reference | None, origin: Item, document: Document, dialect: Dialect
) -> list[Identifier]:
    """The identifiers of the patient that a reference points to; none if it is no patient."""
    if reference is None or reference.type not in ("", "Patient"):
        return []
    if target := document.follow(reference, origin):
        usable = target.kind == "Patient" and target.refused is None
        return _identifiers(target, dialect) if usable else []
    found = _record_numbers([reference.identifier] if reference.identifier else [], dialect)
    kind, _, query = reference.reference.partition("?")
    if kind.rpartition("/")[2] == "Patient" and query:
        system, _, value = parse_qs(query).get("identifier", [""])[0].rpartition("|")
        searched = resources.Identifier(system=system[:MAX_TEXT], value=value[:MAX_TEXT])
        return found + _record_numbers([searched], dialect)
    if literal := literal_target(reference.reference):
        return [*found, Identifier(literal[1], RESOURCE_ID)] if literal[0] == "Patient" else []
    if reference.reference.startswith("urn:uuid:"):  # as bulk exports of bundles leave them
        return [*found, Identifier(reference.reference[9:][:MAX_TEXT], RESOURCE_ID)]
    return found


def visit_of(reference: Reference | None, origin: Item, document: Document) -> Visit:
    if reference is None:
        return {}
    target = document.follow(reference, origin)
    if target and target.kind == "Encounter" and target.refused is None:
        return _visit(target)
    literal = literal_target(reference.reference)
    visit = {"resource": literal[1]} if literal else {}
    if reference.identifier and reference.identifier.value:
        visit["number"] = reference.identifier.value
    return visit


def _identifiers(item: Item, dialect: Dialect) -> list[Identifier]:
    numbers = _record_numbers(item.read(Patient).identifier, dialect)
    return [*numbers, Identifier(item.id, RESOURCE_ID)]


def _record_numbers(given: list[resources.Identifier], dialect: Dialect) -> list[Identifier]:
    """Where any is marked as a record number, those that are not marked at all are left out."""
    kinds = [set(known.type.codes) if known.type else set() for known in given]
    marked = [known for known, kind in zip(given, kinds, strict=True) if kind & RECORD_NUMBERS]
    plain = [known for known, kind in zip(given, kinds, strict=True) if not kind]
    return [
        Identifier(known.value.strip(), known.system or dialect.authority)
        for known in (marked or plain)[:MAX_IDENTIFIERS]
        if known.value.strip() and not known.system.endswith("/us-ssn")
    ]


def _visit(item: Item) -> Visit:
    given = [known for known in item.read(Encounter).identifier if known.value]
    given.sort(key=lambda known: not (known.type and "VN" in known.type.codes))
    return {"resource": item.id, **({"number": given[0].value} if given else {})}


def _present(locations: list[Whereabouts]) -> list[Whereabouts]:
    """Where the patient is or, after the encounter, last was."""
    been = [at for at in locations if at.status not in ("planned", "reserved")]
    now = [at for at in been if at.status != "completed" and not (at.period and at.period.end)]
    return now or [at for at in been if at.period == been[-1].period]


def _place(present: list[Whereabouts]) -> Place | None:
    """Locations that do not say what they are count as the ward and then the bed."""
    named: dict[str, str] = {}
    for at in present:
        literal = literal_target(at.location.reference)
        name = at.location.display or (literal[1] if literal else "")
        kinds = at.physical_type.codes if at.physical_type else ()
        if name:
            named[kinds[0] if kinds else "bd" if "wa" in named else "wa"] = name[: MAX_TEXT // 2]
    bed = "-".join(named[kind] for kind in ("ro", "bd") if kind in named)
    return Place(named.get("wa"), bed or None) if bed or "wa" in named else None
