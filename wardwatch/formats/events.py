"""What hospital systems say about patients, whichever standard they said it in.

HL7 v2 and FHIR are both read into events. The registry then finds each event's stay.
"""

import re
from contextlib import suppress
from datetime import date, datetime
from typing import Literal, NamedTuple

from msgspec import Struct
from xxhash import xxh3_64_hexdigest

from wardwatch.clinical.messages import Comparator, Rejection
from wardwatch.errors import WardwatchError

MAX_TEXT = 200  # characters kept of a name or a place; a longer identifier is refused
MAX_IDENTIFIERS = 20  # of one patient
NO_ZONE = "no_time_zone"  # the cause, where a time has no offset and no zone was given
# Other kinds of identifier, such as an insurance number, are shared or faked too often.
RECORD_NUMBERS = frozenset({"MR", "MRN", "PI", "PT", "NH", ""})
RESOURCE_ID = "Patient/"  # the authority of a FHIR server's own ids, which are no record numbers
# Hospital feeds are full of things that a monitor has no use for. They are nobody's mistake.
HARMLESS = frozenset({"unknown_code", "no_value", "nothing_to_use"})
_BIRTH = re.compile(r"((?:19|2\d)\d\d)(?:-?(\d\d)(?:-?(\d\d)[-+.:\dTZ]*)?)?", re.ASCII)

Kind = Literal[
    "admit",
    "transfer",
    "update",
    "discharge",
    "cancel_admit",
    "cancel_transfer",
    "cancel_discharge",
    "merge",
    "results",
]
ResultStatus = Literal["preliminary", "final", "corrected", "retracted", "absent"]
# What a result's key singles out: this very result; its order, which may give a series; or
# nothing unless the time is the same too.
Scope = Literal["result", "order", "time"]
Setting = Literal["inpatient", "outpatient"]  # an emergency department counts as inpatient
# A visit's names by kind, the most telling first: `resource`, `number`, `account`.
Visit = dict[str, str]


class Refused(WardwatchError):
    """A whole message or resource cannot be used. `cause` is a fixed word, fit for counting."""

    def __init__(self, cause: str, reason: str, field: str | None = None) -> None:
        super().__init__(reason)
        self.cause = cause
        self.field = field

    @property
    def rejection(self) -> Rejection:
        return Rejection(cause=self.cause, reason=str(self)[:MAX_TEXT], field=self.field)


class Identifier(NamedTuple):
    value: str
    authority: str = ""


class Place(NamedTuple):
    ward: str | None
    bed: str | None


class Person(Struct, omit_defaults=True, gc=False):
    """None means that the sender did not say; an empty name, that it cleared the name."""

    name: str | None = None
    born: date | None = None
    sex: Literal["F", "M", "U"] | None = None


class Result(Struct, gc=False):
    """One reading, with a concept code and in that concept's unit."""

    code: str
    time: datetime | None  # a retraction may leave it out
    status: ResultStatus
    value: float | None = None
    comparator: Comparator | None = None
    key: str | None = None  # the same in every version of this result
    scope: Scope = "time"


class Event(Struct, kw_only=True):
    kind: Kind
    id: str  # the same when it is sent again
    patient: list[Identifier] = []
    person: Person | None = None
    visit: Visit = {}
    setting: Setting | None = None
    place: Place | None = None
    time: datetime | None = None
    known: datetime | None = None  # when the source says that it knew
    admitted: datetime | None = None
    snapshot: bool = False  # how things stand, as FHIR tells it, rather than what just happened
    retired: list[Identifier] = []  # a merge gives these up for `patient`
    results: list[Result] = []
    rejected: list[Rejection] = []


def fingerprint(*parts: object) -> str:
    return xxh3_64_hexdigest("\x1f".join(map(str, parts)).encode(errors="replace"))


def birth_date(text: str, field: str, rejected: list[Rejection]) -> date | None:
    """As either standard writes one. A year or a month alone counts from its start."""
    if written := _BIRTH.fullmatch(text):
        with suppress(ValueError):
            return date(*(int(part) for part in written.groups("01")))
    if text:
        reason = "the birth date is not a year, month and day in that order"
        rejected.append(Rejection(cause="bad_time", reason=reason, field=field))
    return None


def same_visit(one: Visit, other: Visit) -> bool | None:
    """None if the two have no kind of name in common, so that nobody can tell."""
    for kind, name in one.items():
        if kind in other:
            return name == other[kind]
    return None


def refusal(causes: list[Rejection]) -> Rejection | None:
    """The first of these that the sender should put right."""
    return next((rejection for rejection in causes if rejection.cause not in HARMLESS), None)
