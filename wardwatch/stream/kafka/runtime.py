"""A server's side of Kafka: it writes the input, and reads what the workers make of it."""

import time
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, closing, contextmanager, suppress
from itertools import count
from pathlib import Path

from xxhash import xxh3_64_hexdigest

from wardwatch.clinical.messages import Correct, Message, Rejection
from wardwatch.errors import WardwatchError
from wardwatch.stream.embedded.folder import locked
from wardwatch.stream.embedded.shared import SqliteShared
from wardwatch.stream.kafka.cluster import Cluster
from wardwatch.stream.kafka.corrections import complete
from wardwatch.stream.kafka.feed import Feed
from wardwatch.stream.kafka.log import GROUP_METADATA_AGE, Writer, confirmed, consumer_of, patiently
from wardwatch.stream.kafka.manifest import Manifest, join
from wardwatch.stream.kafka.settings import KafkaSettings
from wardwatch.stream.kafka.shared import KafkaShared
from wardwatch.stream.kafka.watch import Watch
from wardwatch.stream.kafka.wire import input_record, output_record
from wardwatch.stream.runtime import Health, Overloaded, Shared, Unavailable
from wardwatch.stream.tasks import beside
from wardwatch.stream.view import View

# isort: split
from aiokafka.coordinator.assignors.sticky.sticky_assignor import StickyPartitionAssignor

MOST_WAITING = 100_000  # messages not yet confirmed
LEAD_LAPSES = 3.0  # seconds; half the time after which the group would choose another server


class KafkaRuntime:
    def __init__(self, cluster: Cluster, manifest: Manifest, view: View, shared: Shared) -> None:
        self.view, self.shared = view, shared
        self._cluster, self._manifest = cluster, manifest
        self._writer = Writer(cluster)
        self._feed = Feed(cluster, manifest.partitions, view)
        self._watch = Watch(cluster, manifest.partitions)
        self._waiting = 0
        self._leads_until = 0.0

    def now(self) -> float:
        return time.time()

    async def submit(
        self, messages: Sequence[Message], rejected: Sequence[Rejection] = (), applied: bool = True
    ) -> list[Rejection]:
        if not self._watch.reachable:
            raise Unavailable("no Kafka broker answers; send again")
        if self._waiting > MOST_WAITING:
            raise Overloaded("Kafka is not keeping up; send again shortly")
        self._waiting += len(messages)
        try:
            async with confirmed():
                if any(isinstance(message, Correct) for message in messages):
                    messages = await complete(self._cluster, self._manifest.partitions, messages)
                records = [input_record(self._manifest, message) for message in messages]
                records += (output_record(self._manifest, rejection) for rejection in rejected)
                await self._writer.write(records)
        finally:
            self._waiting -= len(messages)
        return []

    def health(self) -> Health:
        health = self._watch.health(self._feed.lag)
        if self._feed.unreadable:
            health.problems.append(f"{self._feed.unreadable} output records could not be read")
        return health

    def leads(self) -> bool:
        return time.monotonic() < self._leads_until

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """The view is up to date on entry."""
        try:
            async with beside(
                patiently("read the output", self._feed.follow),
                patiently("read the workers' reports", self._watch.follow_workers),
                patiently("reach the brokers", self._watch.survey_brokers),
                patiently("choose the leading server", self._stand_for_leader),
            ):
                await self._feed.caught_up.wait()
                yield
        finally:
            await self._writer.close()

    async def _stand_for_leader(self) -> None:
        """The servers form a group over a topic of one partition, and its holder leads."""
        await self._feed.caught_up.wait()
        async with consumer_of(
            self._cluster,
            group_id=f"{self._cluster.settings.prefix}.servers",
            session_timeout_ms=int(2 * LEAD_LAPSES * 1000),
            heartbeat_interval_ms=500,
            metadata_max_age_ms=GROUP_METADATA_AGE,
            partition_assignment_strategy=[StickyPartitionAssignor],
        ) as consumer:
            consumer.subscribe([self._cluster.name("manifest")])
            while True:
                asked = time.monotonic()
                await consumer.getmany(timeout_ms=250)
                if time.monotonic() - asked > LEAD_LAPSES:
                    raise TimeoutError("this server was held up, and may have been replaced")
                chosen = consumer.assignment() and self._watch.reachable
                self._leads_until = asked + LEAD_LAPSES if chosen else 0.0


class _WithLocalTokens:
    """Tokens made in the data folder, without `--kafka`, are good on that folder's servers."""

    def __init__(self, everyone: Shared, local: Shared) -> None:
        self._everyone, self._local = everyone, local

    def get(self, space: str, key: str) -> bytes | None:
        found = self._everyone.get(space, key)
        return self._local.get(space, key) if found is None and space == "tokens" else found

    def items(self, space: str) -> dict[str, bytes]:
        return (self._local.items(space) if space == "tokens" else {}) | self._everyone.items(space)

    async def put(self, space: str, changes: Mapping[str, bytes | None]) -> None:
        if space == "tokens":
            local = {k: v for k, v in changes.items() if self._local.get(space, k) is not None}
            await self._local.put(space, local)
            changes = {key: value for key, value in changes.items() if key not in local}
        await self._everyone.put(space, changes)


@asynccontextmanager
async def open_runtime(
    hosts: str, data_dir: Path, settings: KafkaSettings
) -> AsyncIterator[KafkaRuntime]:
    cluster = Cluster(hosts, settings)
    manifest = await join(cluster)
    shared = KafkaShared(cluster)
    installation = xxh3_64_hexdigest(manifest.signed(b"view")[0][1])
    with (
        closing(SqliteShared(data_dir)) as local,
        _unused_folder(data_dir, f"kafka-{installation}") as folder,
        closing(View(folder / "view.db")) as view,
    ):
        runtime = KafkaRuntime(cluster, manifest, view, _WithLocalTokens(shared, local))
        async with shared.following(), runtime.running():
            yield runtime


@contextmanager
def _unused_folder(data_dir: Path, name: str) -> Iterator[Path]:
    """The view is only a copy of the topics, so servers that share a data folder each keep one."""
    with ExitStack() as held:
        for number in count(1):
            with suppress(WardwatchError):
                held.enter_context(locked(folder := data_dir / f"{name}-{number}"))
                break
        yield folder
