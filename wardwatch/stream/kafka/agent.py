"""A worker as a Faust app. Faust shares out the partitions and delivers their records."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from wardwatch.errors import WardwatchError
from wardwatch.stream import deployment
from wardwatch.stream.kafka.cluster import REQUEST_TIMEOUT, Cluster
from wardwatch.stream.kafka.log import BATCH, GROUP_METADATA_AGE, Stored
from wardwatch.stream.kafka.manifest import join
from wardwatch.stream.kafka.shared import KafkaShared
from wardwatch.stream.kafka.worker import Worker
from wardwatch.stream.monitor import Monitor
from wardwatch.stream.tasks import beside

# isort: split
import faust
from faust.transport.utils import DefaultSchedulingStrategy
from faust.types import TP

SESSION_TIMEOUT = 6  # seconds of silence that lose a worker its partitions; brokers allow no less
HANDOVER = 4  # seconds allowed for last checkpoints, and again for leaving the group
GATHER = 0.003  # seconds for which a batch waits for other partitions
WAITING = 24  # fetches held in memory, here and again in Faust


async def run_worker(cluster: Cluster, monitor: Monitor, alive: Path | None = None) -> None:
    """Work until cancelled. `alive` is touched every second while the broker takes our ticks."""
    worker = Worker(cluster, await join(cluster), monitor)
    shared = KafkaShared(cluster, only=deployment.SPACE)
    lineup = deployment.Lineup(monitor.forecasters, shared)

    async def beat() -> None:
        await worker.beat()
        if alive is not None:
            alive.touch()

    with TemporaryDirectory(prefix="wardwatch-") as scratch:  # Faust wants one; nothing is kept
        agent = Agent(cluster, worker, scratch)
        try:
            async with shared.following():
                monitor.use(lineup.load())
                chores = map(_each_second, (beat, worker.keep_up, agent.commit))
                async with beside(agent.feed(), worker.follow(lineup), *chores):
                    try:
                        await agent.run()
                    finally:  # while the batch in hand can still be finished
                        await _briefly(worker.save_all(and_stop=True))
        finally:
            await _briefly(agent.app.stop())
            await worker.close()


class Agent:
    def __init__(self, cluster: Cluster, worker: Worker, scratch: str) -> None:
        self._worker = worker
        self._inbox: asyncio.Queue[list[Stored] | _Assigned] = asyncio.Queue(WAITING)
        self._generation = -1
        self.app = app = _app(cluster, scratch)
        self._topic = cluster.name("messages")
        app.agent(app.topic(self._topic, acks=False), name="monitor")(self._receive)
        app.on_partitions_revoked.connect(self._revoked)
        app.on_partitions_assigned.connect(self._assigned)

    async def run(self) -> None:
        with suppress(Exception):  # the reason is given below
            await self.app.start()
            await self.app.wait_until_stopped()
        raise WardwatchError(f"the worker lost its place in the group: {self.app.crash_reason!r}")

    async def feed(self) -> None:
        """Give the worker whatever has gathered, as one batch."""
        while True:
            item, records = await self._inbox.get(), list[Stored]()
            if self._inbox.empty():
                await asyncio.sleep(GATHER)
            while not isinstance(item, _Assigned):
                records += item
                if self._inbox.empty() or len(records) >= BATCH:
                    await self._worker.take(records)
                    break
                item = self._inbox.get_nowait()
            else:
                await self._worker.hold(item.partitions, item.afresh)

    async def commit(self) -> None:
        """Say where delivery should resume. Faust's own acknowledgements go by single records."""
        done = {TP(self._topic, number): at for number, at in self._worker.positions().items()}
        if done and not self.app.rebalancing:
            await self.app.consumer._commit(done)  # type: ignore[attr-defined]

    async def _receive(self, stream: Any) -> None:
        async for records in stream:
            await self._inbox.put(records)

    async def _revoked(self, *_: Any, **__: Any) -> None:
        await _briefly(self._worker.save_all())

    async def _assigned(self, *arguments: Any, **__: Any) -> None:
        _, assigned = arguments
        missed = self.app.consumer_generation_id != self._generation + 1
        self._generation = self.app.consumer_generation_id
        await self._inbox.put(_Assigned({place.partition for place in assigned}, missed))


class _Assigned(NamedTuple):
    partitions: set[int]
    afresh: bool


class _WholeFetches(DefaultSchedulingStrategy):
    """Makes one event of all the records fetched from a partition.

    Faust spends more on an event than the monitor does on a message.
    """

    def iterate(self, records: Mapping[TP, list[Any]]) -> Iterator[tuple[TP, Any]]:
        for place, fetched in records.items():
            yield place, replace(fetched[-1], key=None, value=fetched)


def _app(cluster: Cluster, scratch: str) -> faust.App:
    for chatty in ("faust", "mode"):
        logging.getLogger(chatty).setLevel(logging.ERROR)
    return faust.App(
        f"{cluster.settings.prefix}.workers",
        broker=[f"kafka://{host}" for host in cluster.hosts],
        broker_credentials=_credentials(cluster),
        datadir=scratch,
        store="memory://",
        key_serializer="raw",
        value_serializer="raw",
        web_enabled=False,
        topic_allow_declare=False,
        topic_disable_leader=True,
        broker_session_timeout=SESSION_TIMEOUT,
        broker_heartbeat_interval=1,
        broker_rebalance_timeout=2 * SESSION_TIMEOUT,
        broker_request_timeout=REQUEST_TIMEOUT,
        broker_max_poll_records=BATCH,
        consumer_metadata_max_age_ms=GROUP_METADATA_AGE,
        ConsumerScheduler=_WholeFetches,
        stream_buffer_maxsize=WAITING,
        stream_wait_empty=False,  # the changelog, not the committed offset, says what is done
    )


def _credentials(cluster: Cluster) -> faust.SASLCredentials | faust.SSLCredentials | None:
    settings, context = cluster.settings, cluster.options["ssl_context"]
    if settings.sasl:
        return faust.SASLCredentials(
            username=settings.username,
            password=settings.password,
            mechanism=settings.sasl,
            ssl_context=context,
        )
    return faust.SSLCredentials(context) if context else None


async def _each_second(action: Callable[[], Awaitable[None]]) -> None:
    while True:
        await asyncio.gather(action(), asyncio.sleep(1))


async def _briefly(action: Awaitable[None]) -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(action, HANDOVER)
