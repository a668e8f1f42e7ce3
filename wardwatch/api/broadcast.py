"""The view's news as websocket frames. Each record is encoded once, however many are watching."""

import asyncio
import time
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
from msgspec import Raw

from wardwatch.api.access import shown
from wardwatch.api.station import Station
from wardwatch.api.tokens import Token
from wardwatch.stream.records import Alert, Bed
from wardwatch.stream.tasks import beside
from wardwatch.stream.view import News

HEARTBEAT_SECONDS = 1.0
MERGE_AFTER = 2.0  # seconds behind, after which a new snapshot replaces what is waiting
CUT_OFF_AFTER = 10.0  # seconds spent on one frame
MISSED_PER_FRAME = 500
REVOKED, TOO_SLOW = (4401, "the token was revoked"), (4408, "the client reads too slowly")

_encode = msgspec.json.Encoder().encode


class Audience(NamedTuple):
    """Clients that are sent the same frames."""

    wards: tuple[str, ...] | None
    identities: bool

    def covers(self, ward: str | None) -> bool:
        return self.wards is None or ward in self.wards


class Frame(NamedTuple):
    text: str
    cursor: str | None  # where a client that has read it stands
    made: float


@dataclass(eq=False)
class Client:
    token: Token
    audience: Audience
    cursor: str | None
    ended: asyncio.Future[tuple[int, str]]  # the close code and reason
    waiting: deque[Frame] = field(default_factory=deque)
    wake: asyncio.Event = field(default_factory=asyncio.Event)
    needs_snapshot: bool = True
    sending_since: float | None = None


class Broadcast:
    def __init__(self, station: Station) -> None:
        self._station, self._view = station, station.view
        self._clients: dict[Audience, set[Client]] = {}
        self._beds: dict[bool, dict[str, Raw]] = {True: {}, False: {}}  # by `identities`, by stay
        self._view.listeners.append(self._announce)
        station.metrics.displays.set_function(self.__len__)

    def __len__(self) -> int:
        return sum(map(len, self._clients.values()))

    @contextmanager
    def joined(
        self, token: Token, wards: tuple[str, ...] | None, cursor: str | None
    ) -> Iterator[Client]:
        audience = Audience(wards, token.sees_identities)
        client = Client(token, audience, cursor, asyncio.get_running_loop().create_future())
        self._clients.setdefault(audience, set()).add(client)
        try:
            yield client
        finally:
            self._clients[audience].remove(client)
            if not self._clients[audience]:
                del self._clients[audience]

    async def frames(self, client: Client) -> AsyncIterator[str]:
        """What to send to the client, for ever."""
        while True:
            if client.waiting:
                frame = client.waiting.popleft()
                client.sending_since = time.monotonic()
                yield frame.text
                client.sending_since = None
                client.cursor = client.cursor if frame.cursor is None else frame.cursor
            elif client.needs_snapshot:
                await asyncio.sleep(0)
                self._catch_up(client)
            else:
                client.wake.clear()
                await client.wake.wait()

    async def beat(self) -> None:
        while True:
            await asyncio.sleep(HEARTBEAT_SECONDS)
            heartbeat = self._heartbeat()
            for client in (client for clients in self._clients.values() for client in clients):
                if client.ended.done():
                    continue
                if not self._station.tokens.holds(client.token):
                    client.ended.set_result(REVOKED)
                elif heartbeat.made - (client.sending_since or heartbeat.made) > CUT_OFF_AFTER:
                    self._station.metrics.slow_displays.labels("cut_off").inc()
                    client.ended.set_result(TOO_SLOW)
                else:
                    self._offer(client, heartbeat)

    def _offer(self, client: Client, frame: Frame) -> None:
        if client.needs_snapshot:
            return
        if client.waiting and frame.made - client.waiting[0].made > MERGE_AFTER:
            self._station.metrics.slow_displays.labels("merged").inc()
            client.waiting.clear()
            client.needs_snapshot = True
        else:
            client.waiting.append(frame)
        client.wake.set()

    def _catch_up(self, client: Client) -> None:
        """Queue a page of what the client missed and, with the last page, a snapshot."""
        view, audience = self._view, client.audience
        changes = [] if client.cursor is None else view.changes(client.cursor, MISSED_PER_FRAME)
        if missed := [
            shown(alert, audience.identities)
            for alert in (change.alert for change in changes)
            if audience.covers(alert.ward) and not alert.shadow
        ]:
            client.waiting.append(_frame("missed", changes[-1].cursor, alerts=missed))
        elif changes:
            client.cursor = changes[-1].cursor
        if len(changes) == MISSED_PER_FRAME:
            return
        beds = [bed for bed in view.beds.values() if audience.covers(bed.ward)]
        alerts = [
            shown(alert, audience.identities)
            for held in view.open_alerts.values()
            for alert in held.values()
            if audience.covers(self._ward(alert)) and not alert.shadow
        ]
        snapshot = _frame(
            "snapshot",
            view.cursor,
            time=self._station.runtime.now(),
            beds=[self._encoded(bed, audience.identities) for bed in beds],
            alerts=alerts,
        )
        client.waiting += (snapshot, self._heartbeat())
        client.needs_snapshot = False

    def _announce(self, news: News) -> None:
        for encoded in self._beds.values():
            for _, bed in news.beds if encoded else ():
                encoded.pop(bed.stay, None)
        if not self._clients:
            return
        beds: dict[str | None, list[Bed]] = defaultdict(list)
        left: dict[str | None, list[Bed]] = defaultdict(list)
        alerts: dict[str | None, list[Alert]] = defaultdict(list)
        for alert in news.alerts:
            if not alert.shadow:
                alerts[self._ward(alert)].append(alert)
        for was, bed in news.beds:
            if not bed.discharged:
                beds[bed.ward].append(bed)
            if was and (bed.discharged or bed.ward != was.ward):
                left[was.ward].append(bed)
                # Its alerts go with it, even if their own change of ward comes later.
                held = self._view.open_alerts.get(bed.stay, {}).values()
                alerts[bed.ward] += [a for a in held if not a.shadow and a.ward != bed.ward]
        touched = {*beds, *left, *alerts}
        encoded_alerts: dict[tuple[str | None, bool], list[Raw]] = {}
        for audience, clients in self._clients.items():
            wards = touched if audience.wards is None else touched.intersection(audience.wards)
            if not wards:
                continue
            identities = audience.identities
            for ward in wards:
                if (ward, identities) not in encoded_alerts:
                    encoded_alerts[ward, identities] = [
                        Raw(_encode(shown(alert, identities))) for alert in alerts.get(ward, ())
                    ]
            frame = _frame(
                "changes",
                self._view.cursor,
                beds=[self._encoded(b, identities) for w in wards for b in beds.get(w, ())],
                alerts=[raw for ward in wards for raw in encoded_alerts[ward, identities]],
                gone=[
                    bed.stay
                    for ward in wards
                    for bed in left.get(ward, ())
                    if bed.discharged or not audience.covers(bed.ward)
                ],
            )
            for client in clients:
                self._offer(client, frame)

    def _ward(self, alert: Alert) -> str | None:
        return self._view.beds.get(alert.stay, alert).ward

    def _encoded(self, bed: Bed, identities: bool) -> Raw:
        held = self._beds[identities]
        if bed.stay not in held:
            held[bed.stay] = Raw(_encode(shown(bed, identities)))
        return held[bed.stay]

    def _heartbeat(self) -> Frame:
        health, now = self._station.health(), self._station.runtime.now()
        return _frame(
            "heartbeat", None, time=now, live=health.live, lag=health.lag, problems=health.problems
        )


def _frame(kind: str, cursor: str | None, **fields: object) -> Frame:
    head = {"type": kind} if cursor is None else {"type": kind, "cursor": cursor}
    return Frame(_encode(head | fields).decode(), cursor, time.monotonic())


@asynccontextmanager
async def broadcasting(station: Station) -> AsyncIterator[None]:
    station.parts[Broadcast] = broadcast = Broadcast(station)
    async with beside(broadcast.beat()):
        yield
