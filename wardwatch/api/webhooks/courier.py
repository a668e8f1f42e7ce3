"""One endpoint's deliveries: from the alert feed, through the outbox, until they arrive."""

import asyncio
import logging
from contextlib import suppress
from datetime import UTC, datetime

from prometheus_client import Counter

from wardwatch.api.webhooks.caller import Caller, delivery_id
from wardwatch.api.webhooks.outbox import Delivery, Outbox
from wardwatch.api.webhooks.schedule import Schedule
from wardwatch.api.webhooks.settings import Endpoint
from wardwatch.formats.events import fingerprint
from wardwatch.stream.records import ENDED, Alert
from wardwatch.stream.runtime import Runtime, Unavailable
from wardwatch.stream.tasks import beside

AT_ONCE = 8  # requests to one endpoint
MAX_PENDING = 50_000  # beyond this, changes wait in the alert feed itself
ROUND_SECONDS = 1.0  # between looks at expiry, resend requests and who leads
WRITE_SECONDS = 0.1  # at the least, between writes of the outbox

logger = logging.getLogger(__name__)


class Courier:
    """Lasts while this server leads. The next one to lead begins again from the outbox."""

    def __init__(
        self, endpoint: Endpoint, runtime: Runtime, caller: Caller, attempts: Counter
    ) -> None:
        self._endpoint, self._runtime, self._caller = endpoint, runtime, caller
        self._attempts = attempts
        self._outbox = Outbox(runtime.shared, endpoint.name)
        self._progress = self._outbox.progress()
        self._followed = self._outbox.followed()
        self._ready, self._unwritten = asyncio.Event(), asyncio.Event()
        self._writing = asyncio.Lock()
        self.schedule = Schedule()
        for delivery in self._outbox.pending():
            self.schedule.add(delivery)
        self._give_up_expired()

    @property
    def disabled(self) -> bool:
        return self._progress.gone == fingerprint(self._endpoint.url)

    async def run(self) -> None:
        senders = [self._send() for _ in range(AT_ONCE)]
        try:
            async with beside(self._read_feed(), self._write_behind(), *senders):
                while self._runtime.leads():
                    self._give_up_expired()
                    with suppress(Unavailable):
                        await self._take_requests()
                    await asyncio.sleep(ROUND_SECONDS)
        finally:
            if self._runtime.leads():  # a server that is stopping leaves nothing to be repeated
                with suppress(Unavailable, TimeoutError):
                    await asyncio.wait_for(self._outbox.write(self._progress), 5)

    async def _read_feed(self) -> None:
        view = self._runtime.view
        while True:
            await view.changed(self._progress.cursor)
            for change in view.changes(self._progress.cursor, limit=200):
                self._consider(change.alert)
                self._progress.cursor = change.cursor
            self._unwritten.set()
            await asyncio.sleep(0)
            while self.schedule.size >= MAX_PENDING:
                await asyncio.sleep(ROUND_SECONDS)

    def _consider(self, alert: Alert) -> None:
        """An endpoint that has heard of an alert hears the rest, wherever the patient goes."""
        followed = alert.id in self._followed
        if not followed and not self._endpoint.selects(alert):
            return
        if heard := self._endpoint.may_hear(alert):
            now = self._runtime.now()
            self._queue(alert, now if alert.simulated else min(now, alert.time.timestamp()))
        following = (followed or heard) and alert.state not in ENDED
        if following != followed:
            self._followed ^= {alert.id}
            self._outbox.follow(alert.id, following)

    def _queue(self, alert: Alert, since: float) -> None:
        delivery = Delivery(delivery_id(alert), alert, since + 3600 * self._endpoint.expire_hours)
        if delivery.expires <= self._runtime.now():
            self._give_up(delivery)
        else:
            self._outbox.add(delivery)
            self.schedule.add(delivery)
            self._ready.set()

    async def _send(self) -> None:
        while True:
            now, able = self._runtime.now(), self._runtime.leads() and not self.disabled
            if able and (delivery := self.schedule.take(now)):
                await self._try(delivery)
                continue
            due = self.schedule.next_time() if able else now + ROUND_SECONDS
            self._ready.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(None if due is None else max(due - now, 0.005)):
                    await self._ready.wait()

    async def _try(self, delivery: Delivery) -> None:
        name, was_failing = self._endpoint.name, self.schedule.failing_since
        attempt = await self._caller.send(delivery.alert)
        self.schedule.record(delivery, attempt, self._runtime.now())
        self._attempts.labels(name, "delivered" if attempt.succeeded else "failed").inc()
        if attempt.succeeded:
            self._outbox.remove(delivery)
            self._unwritten.set()
        elif attempt.status == 410:
            logger.error("webhook %s answered 410 and is disabled", name)
            self._progress.gone = fingerprint(self._endpoint.url)
            self._unwritten.set()
        elif not was_failing and delivery.attempts == 1:
            logger.warning("webhook %s failed (%s), and will be tried again", name, attempt)
        self._ready.set()

    def _give_up_expired(self) -> None:
        for delivery in self.schedule.expire(self._runtime.now()):
            self._give_up(delivery)

    def _give_up(self, delivery: Delivery) -> None:
        delivery.failed = datetime.fromtimestamp(self._runtime.now(), UTC)
        self._outbox.remove(delivery)
        self._attempts.labels(self._endpoint.name, "expired").inc()
        self._unwritten.set()

    async def _take_requests(self) -> None:
        if requests := self._outbox.requests():
            wanted = {name for ids in requests.values() for name in ids}
            failures = [failure for failure in self._outbox.failures() if failure.id in wanted]
            for failure in failures:
                self._queue(failure.alert, self._runtime.now())
            self._progress.gone = None
            self.schedule.hurry()
            self._ready.set()
            await self._write()
            await self._outbox.unlist([failure.id for failure in failures])
            await self._outbox.close_requests(list(requests))

    async def _write_behind(self) -> None:
        while True:
            await self._unwritten.wait()
            self._unwritten.clear()
            try:
                await self._write()
                await asyncio.sleep(WRITE_SECONDS)
            except Unavailable:  # sending goes on, and the runtime reports the fault
                self._unwritten.set()
                await asyncio.sleep(ROUND_SECONDS)

    async def _write(self) -> None:
        async with self._writing:
            if not self._runtime.leads():
                raise Unavailable("another server sends the webhooks now")
            await self._outbox.write(self._progress)
