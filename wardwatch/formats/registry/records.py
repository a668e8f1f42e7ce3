"""What the registry remembers, and what it decides."""

from collections.abc import MutableMapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

import msgspec
from msgspec import Struct

from wardwatch.clinical.messages import Admit, Comparator, Correct, Message, Observe, Rejection
from wardwatch.formats.events import Identifier, Person, Place, Visit

VERSION = 1  # of everything here that is stored
UNPLACED = "-"  # stands for the stay in a message that has none yet

Ending = Literal["discharged", "cancelled", "merged"]
Readings = Observe | Correct


class Stay(Struct, omit_defaults=True):
    id: str
    opened: datetime
    visit: Visit = {}
    provisional: bool = False  # results opened it, and no admission has come
    place: Place | None = None
    previous_place: Place | None = None
    moved: datetime | None = None  # the last transfer, by its sender's account
    placed: datetime | None = None  # the time on the last message that gave a place
    moves: int = 0
    ended: datetime | None = None
    ending: Ending | None = None
    undone: datetime | None = None  # the discharge that was cancelled


class Patient(Struct, omit_defaults=True):
    key: str
    identifiers: list[Identifier]  # the first is shown
    touched: datetime
    person: Person = msgspec.field(default_factory=Person)
    stays: list[Stay] = []  # the latest last; no other can be open
    handled: list[str] = []  # the ids of recent events, to know them again

    @property
    def open_stay(self) -> Stay | None:
        return self.stays[-1] if self.stays and self.stays[-1].ended is None else None

    @property
    def label(self) -> str | None:
        return self.identifiers[0].value if self.identifiers else None


class Held(Struct, array_like=True):
    arrived: datetime
    message: Readings


class Waiting(Struct):
    """A patient with results and no admission: either held, or monitored provisionally."""

    since: datetime
    held: list[Held] = []
    routine: bool = False  # an outpatient's, or late after a discharge: no admission is expected


class Version(Struct, array_like=True, gc=False):
    """One version of a result, as it was passed on."""

    key: str
    event: str
    code: str
    time: datetime
    value: float | None
    comparator: Comparator | None
    preliminary: bool
    current: bool = True


@dataclass
class Tables:
    """A changed value must be assigned again, since a table may be a view of a store."""

    patients: MutableMapping[str, Patient] = field(default_factory=dict)
    holders: MutableMapping[str, dict[str, str]] = field(default_factory=dict)  # id, authority
    pointers: MutableMapping[str, str] = field(default_factory=dict)  # bed, visit or stay: patient
    versions: MutableMapping[str, list[Version]] = field(default_factory=dict)
    waiting: MutableMapping[str, Waiting] = field(default_factory=dict)


class Restate(Struct):
    """Give the readings of `source`, which has ended, to `target`."""

    source: str
    target: str
    time: datetime
    since: datetime | None = None
    reopen: Admit | None = None  # goes in once the readings are fetched, and ahead of them


@dataclass
class Decision:
    messages: list[Message | Restate] = field(default_factory=list)
    rejected: list[Rejection] = field(default_factory=list)
    stay: str | None = None  # the stay that the event went to, if any
    held: bool = False  # its results wait for an admission
    used: bool = False  # it changed something, or repeats something that did

    def refuse(self, cause: str, reason: str) -> None:
        self.rejected.append(Rejection(cause=cause, reason=reason))
