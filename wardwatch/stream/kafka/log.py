"""Writing to topics and reading them back, from an event loop."""

import asyncio
import logging
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import asynccontextmanager
from typing import Any, NamedTuple, Protocol, TypeVar

from wardwatch.stream.kafka.cluster import REQUEST_TIMEOUT, Cluster, Topic
from wardwatch.stream.kafka.topics import Unreachable
from wardwatch.stream.runtime import Unavailable

# isort: split
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError, KafkaTimeoutError, ProducerClosed

log = logging.getLogger(__name__)

Result = TypeVar("Result")
Headers = Sequence[tuple[str, bytes]]
BROKER_TROUBLE = (KafkaError, OSError, Unreachable)  # OSError includes TimeoutError
BATCH = 2000  # records
CONFIRM_TIMEOUT = 8  # seconds
UNCONFIRMED_FOR = 30  # seconds, after which a producer is replaced
# A broker that has just restarted may say that a topic does not exist. A group formed just then
# gives its partitions to nobody, until its leader asks again.
GROUP_METADATA_AGE = 2000  # milliseconds
LONGEST_PAUSE = 2.0  # seconds between attempts


class Outgoing(NamedTuple):
    topic: Topic
    partition: int
    key: bytes | None
    value: bytes | None
    headers: Headers = ()


class Stored(Protocol):
    """A record in its place, as aiokafka gives it."""

    partition: int
    offset: int
    key: bytes | None
    value: bytes | None
    headers: Headers
    timestamp: int  # Unix milliseconds


class Writer:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._producer: AIOKafkaProducer | None = None
        self._give_up_at = math.inf
        self._connecting = asyncio.Lock()

    async def write(self, records: Iterable[Outgoing]) -> list[int]:
        """Each record's offset, once every in-sync replica has it."""
        producer = self._producer or await self._connect()
        self._give_up_at = min(self._give_up_at, time.monotonic() + UNCONFIRMED_FOR)
        sending = asyncio.create_task(self._send(producer, records))
        try:
            while not (await asyncio.wait([sending], timeout=1))[0]:
                # A closed producer leaves its callers waiting, and an open one never gives up.
                if producer is not self._producer or time.monotonic() > self._give_up_at:
                    raise ProducerClosed("the write was not confirmed")
            offsets, self._give_up_at = sending.result(), math.inf
            return offsets
        except KafkaError as error:
            # A refusal leaves a hole in the producer's sequence numbers, so it is of no more use.
            waiting = isinstance(error, KafkaTimeoutError) and time.monotonic() < self._give_up_at
            if producer is self._producer and not waiting:
                await self.close()
            raise
        finally:
            sending.cancel()

    async def close(self) -> None:
        producer, self._producer, self._give_up_at = self._producer, None, math.inf
        if producer is not None:
            try:
                await _stop(producer.stop())
            finally:
                await producer.client.close()

    async def _send(self, producer: AIOKafkaProducer, records: Iterable[Outgoing]) -> list[int]:
        name = self._cluster.name
        receipts = [
            await producer.send(name(topic), value, key, partition, headers=list(headers))
            for topic, partition, key, value, headers in records
        ]
        return [receipt.offset for receipt in await asyncio.gather(*receipts)]

    async def _connect(self) -> AIOKafkaProducer:
        async with self._connecting:
            if self._producer is None:
                producer = AIOKafkaProducer(
                    **self._cluster.options, enable_idempotence=True, max_batch_size=512 << 10
                )
                try:
                    await producer.start()
                except BaseException:
                    await _stop(producer.stop())
                    raise
                self._producer = producer
            return self._producer


@asynccontextmanager
async def consumer_of(cluster: Cluster, **options: Any) -> AsyncIterator[AIOKafkaConsumer]:
    consumer = AIOKafkaConsumer(
        **cluster.options,
        enable_auto_commit=False,
        auto_offset_reset="earliest",
        fetch_max_wait_ms=200,  # other requests queue behind an idle fetch
        **options,
    )
    try:
        await consumer.start()
        yield consumer
    finally:
        await _stop(consumer.stop())


@asynccontextmanager
async def admin_of(cluster: Cluster) -> AsyncIterator[AIOKafkaAdminClient]:
    admin = AIOKafkaAdminClient(**cluster.options)
    try:
        await admin.start()
        yield admin
    finally:
        await admin.close()


async def kept(cluster: Cluster, topic: Topic, partition: int = 0) -> range:
    """The offsets that a partition holds."""
    place = TopicPartition(cluster.name(topic), partition)
    async with consumer_of(cluster) as consumer:
        first, end = await consumer.beginning_offsets([place]), await consumer.end_offsets([place])
    return range(first[place], end[place])


async def read(
    cluster: Cluster, topic: Topic, partition: int = 0, start: int = 0, end: int | None = None
) -> AsyncIterator[list[Stored]]:
    """Batches of what is still kept from `start` up to `end`, or to the partition's present end."""
    place = TopicPartition(cluster.name(topic), partition)
    async with consumer_of(cluster) as consumer:
        consumer.assign([place])
        if end is None:
            end = (await consumer.end_offsets([place]))[place]
        consumer.seek(place, start)
        while await asyncio.wait_for(consumer.position(place), REQUEST_TIMEOUT) < end:
            fetched = await consumer.getmany(timeout_ms=200, max_records=BATCH)
            if batch := [record for record in fetched.get(place, ()) if record.offset < end]:
                yield batch


async def patiently(doing: str, attempt: Callable[[], Awaitable[Result]]) -> Result:
    """Try until the broker lets it succeed. The attempt must be safe to repeat."""
    pause = 0.1
    while True:
        try:
            return await attempt()
        except BROKER_TROUBLE as error:
            log.warning("cannot %s; trying again: %s", doing, str(error) or type(error).__name__)
        await asyncio.sleep(pause)
        pause = min(2 * pause, LONGEST_PAUSE)


@asynccontextmanager
async def confirmed() -> AsyncIterator[None]:
    """For a write that somebody is waiting on: it succeeds soon, or they are told."""
    try:
        async with asyncio.timeout(CONFIRM_TIMEOUT):
            yield
    except BROKER_TROUBLE as error:
        raise Unavailable(f"Kafka did not confirm ({type(error).__name__}); send again") from None


async def _stop(stopping: Awaitable[None]) -> None:
    """A client may wait without end for a broker, or leak the cancellation of its own tasks."""
    await asyncio.gather(asyncio.wait_for(stopping, 2), return_exceptions=True)
