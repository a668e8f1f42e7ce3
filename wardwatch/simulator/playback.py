"""Histories played against the clock, as a ward would send them."""

import heapq
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timedelta
from itertools import count
from threading import Event
from typing import NamedTuple

from msgspec.structs import replace

from wardwatch.clinical.messages import Admit, Discharge, Message, Tick
from wardwatch.simulator.history import released

Send = Callable[[list[Message]], object]

MAX_BATCH = 2000
MAX_BATCH_OF_ONE_STAY = 200  # a batch may be sent twice, and a stay knows its last 256 messages
TICK_SECONDS = 1.0  # real ones
_SHORTEST_WAIT = 0.05
_LONGEST_SILENCE = timedelta(days=30)  # a later message is a misdated one: nobody waits for it


class Cue(NamedTuple):
    at: float  # simulated seconds into the playback
    message: Message
    last: bool = False  # the stay's history ends here, with or without a discharge


def play(
    messages: Iterable[Message],
    send: Send,
    *,
    speed: float | None,
    start: datetime | None = None,
    stop: Event | None = None,
    ticks: bool = True,
) -> None:
    """Play messages that share a calendar, in release order. Those before `start` go at once."""

    def cues(origin: datetime | None) -> Iterator[Cue]:
        for message in messages:
            origin = origin or released(message)
            yield Cue((released(message) - origin).total_seconds(), message)

    play_cues(cues(start), send, speed=speed, stop=stop, ticks=ticks)


def play_cues(
    cues: Iterable[Cue],
    send: Send,
    *,
    speed: float | None,
    stop: Event | None = None,
    ticks: bool = True,
) -> None:
    """Send each message when it is due, at `speed` times real time or, with None, at once.

    While it waits, every open stay is told the time, so that silence and escalation still show.
    It returns when the cues run out or `stop` is set.
    """
    stop = stop or Event()
    outbox = _Outbox(send)
    latest: dict[str, Cue] = {}  # of each open stay
    began = ticked = None
    for cue in cues:
        if began is None or ticked is None:  # reading the first stays takes no simulated time
            began = ticked = time.monotonic()
        while speed and not stop.is_set():
            elapsed = time.monotonic() - began
            if cue.at <= elapsed * speed:
                break
            if ticks and time.monotonic() - ticked >= TICK_SECONDS:
                ticked = time.monotonic()
                for stay, (at, message, _) in latest.items():
                    now = released(message) + timedelta(seconds=elapsed * speed - at)
                    outbox.add(Tick(stay=stay, time=now))
            outbox.flush()
            stop.wait(min(max(cue.at / speed - elapsed, _SHORTEST_WAIT), TICK_SECONDS))
        if stop.is_set():
            return
        outbox.add(cue.message)
        stay = cue.message.stay or ""
        if cue.last or isinstance(cue.message, Discharge):
            latest.pop(stay, None)
        elif isinstance(cue.message, Admit):
            latest.setdefault(stay, cue)
    outbox.flush()


def side_by_side(
    timelines: Iterable[list[Message]], beds: int = 20, ward: str = "Replay"
) -> Iterator[Cue]:
    """Stays from any dates as one ward: all beds fill at once, and a freed bed takes the next.

    Messages keep their own times, since a simulated stay has its own clock. So a playback raises
    the same alerts as a replay to files. A stay that names its own bed keeps it.
    """
    waiting = filter(None, timelines)
    order, spare_beds = count(), count(beds + 1)
    due: list[tuple[float, int, Cue, int, Iterator[Cue]]] = []

    def advance(bed: int, cues: Iterator[Cue]) -> None:
        cue = next(cues)
        heapq.heappush(due, (cue.at, next(order), cue, bed, cues))

    def admit(bed: int, at: float) -> bool:
        if messages := next(waiting, None):
            advance(bed, _cues(messages, at, ward, str(bed)))
        return bool(messages)

    for bed in range(1, beds + 1):
        if not admit(bed, 0):
            break
    vacated = set()
    while due:
        _, _, cue, bed, cues = heapq.heappop(due)
        yield cue
        if isinstance(cue.message, Discharge):
            vacated.add(bed)
        if cue.last:
            admit(bed if bed in vacated else next(spare_beds), cue.at)
            vacated.discard(bed)
        else:
            advance(bed, cues)


def _cues(messages: list[Message], at: float, ward: str, bed: str) -> Iterator[Cue]:
    clock, discharged = released(messages[0]), False
    for position, message in enumerate(messages, 1):
        if isinstance(message, Admit):
            discharged = False
            if message.bed is None:
                message = replace(message, ward=ward, bed=bed)
        gap = released(message) - clock
        if not discharged and timedelta() < gap <= _LONGEST_SILENCE:
            at, clock = at + gap.total_seconds(), clock + gap
        discharged |= isinstance(message, Discharge)
        yield Cue(at, message, position == len(messages))


class _Outbox:
    def __init__(self, send: Send) -> None:
        self._send = send
        self._batch: list[Message] = []
        self._by_stay: Counter[str | None] = Counter()

    def add(self, message: Message) -> None:
        self._batch.append(message)
        self._by_stay[message.stay] += 1
        if len(self._batch) >= MAX_BATCH or self._by_stay[message.stay] >= MAX_BATCH_OF_ONE_STAY:
            self.flush()

    def flush(self) -> None:
        if self._batch:
            self._send(self._batch)
            self._batch, self._by_stay = [], Counter()
