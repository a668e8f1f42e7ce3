"""Websocket clients, grouped by what they are sent, and what is waiting for each."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
from msgspec import Raw

from wardwatch.api.tokens import Token

MERGE_AFTER = 2.0  # seconds behind, after which a new snapshot replaces what is waiting
BED_BYTES_PER_SECOND = 40e6  # to all of an audience's clients together
_BURST = BED_BYTES_PER_SECOND / 10

encode = msgspec.json.Encoder().encode


class Frame(NamedTuple):
    text: str
    cursor: str | None  # where a client that has read it stands
    made: float


def make_frame(kind: str, cursor: str | None, **fields: object) -> Frame:
    head = {"type": kind} if cursor is None else {"type": kind, "cursor": cursor}
    return Frame(encode(head | fields).decode(), cursor, time.monotonic())


@dataclass(eq=False)
class Client:
    token: Token
    audience: "Audience"
    cursor: str | None
    on_merge: Callable[[], None]
    ended: asyncio.Future[tuple[int, str]] = field(default_factory=asyncio.Future)  # code, reason
    waiting: deque[Frame] = field(default_factory=deque)
    wake: asyncio.Event = field(default_factory=asyncio.Event)
    needs_snapshot: bool = True
    sending_since: float | None = None

    def offer(self, frame: Frame) -> None:
        if self.needs_snapshot:
            return
        if self.waiting and frame.made - self.waiting[0].made > MERGE_AFTER:
            self.on_merge()
            self.waiting.clear()
            self.needs_snapshot = True
        else:
            self.waiting.append(frame)
        self.wake.set()


class Audience:
    """Clients that are sent the same frames.

    Hundreds of screens that each watch thousands of beds would bury their alerts under vitals.
    So beyond a rate, beds wait their turn, and one that changes again meanwhile is sent once.
    """

    def __init__(self, wards: tuple[str, ...] | None, identities: bool) -> None:
        self.wards, self.identities = wards, identities
        self.clients: set[Client] = set()
        self.changed: dict[str, None] = {}  # stays whose beds are still to be sent, oldest first
        self._credit, self._credited = _BURST, time.monotonic()

    def covers(self, ward: str | None) -> bool:
        return self.wards is None or ward in self.wards

    def take_beds(self, urgent: Iterable[str], encoded: Callable[[str, bool], Raw]) -> list[Raw]:
        """The changed beds among `urgent`, and as many others as the rate allows."""
        now = time.monotonic()
        self._credit = min(self._credit + (now - self._credited) * BED_BYTES_PER_SECOND, _BURST)
        self._credited = now
        beds = {stay: encoded(stay, self.identities) for stay in urgent if stay in self.changed}
        for stay in self.changed:
            if self._credit <= 0:
                break
            beds[stay] = bed = encoded(stay, self.identities)
            self._credit -= len(bed) * len(self.clients)
        for stay in beds:
            del self.changed[stay]
        return list(beds.values())
