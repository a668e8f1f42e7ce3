"""Tokens, the patient registry and webhook progress, in a compacted topic that all servers read."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

from wardwatch.stream.kafka.cluster import Cluster
from wardwatch.stream.kafka.log import Outgoing, Writer, confirmed, consumer_of, kept, patiently
from wardwatch.stream.kafka.manifest import join_at_once
from wardwatch.stream.kafka.settings import KafkaSettings
from wardwatch.stream.tasks import beside

# isort: split
from aiokafka import TopicPartition


class KafkaShared:
    """Of two writes to one key, the later in the topic stands."""

    def __init__(self, cluster: Cluster, only: str | None = None) -> None:
        self._cluster, self._only = cluster, only  # the one space to hold, if not all
        self._writer = Writer(cluster)
        self._spaces: dict[str, dict[str, bytes]] = defaultdict(dict)
        self._position = 0
        self._advanced = asyncio.Condition()

    def get(self, space: str, key: str) -> bytes | None:
        return self._spaces[space].get(key)

    def items(self, space: str) -> dict[str, bytes]:
        return dict(self._spaces[space])

    async def put(self, space: str, changes: Mapping[str, bytes | None]) -> None:
        records = [Outgoing("shared", 0, f"{space}\n{k}".encode(), v) for k, v in changes.items()]
        if records:
            async with confirmed():
                await self._read_past((await self._writer.write(records))[-1])

    @asynccontextmanager
    async def following(self) -> AsyncIterator[None]:
        """Up to date on entry, and kept so."""
        try:
            async with beside(patiently("read shared values", self._follow)):
                held = await patiently("start", lambda: kept(self._cluster, "shared"))
                await self._read_past(held.stop - 1)
                yield
        finally:
            await self._writer.close()

    async def _read_past(self, offset: int) -> None:
        async with self._advanced:
            await self._advanced.wait_for(lambda: self._position > offset)

    async def _follow(self) -> None:
        place = TopicPartition(self._cluster.name("shared"), 0)
        async with consumer_of(self._cluster) as consumer:
            consumer.assign([place])
            consumer.seek(place, self._position)
            while True:
                for record in (await consumer.getmany(timeout_ms=1000)).get(place, ()):
                    space, _, key = record.key.decode().partition("\n")
                    if record.value is None or self._only not in (None, space):
                        self._spaces[space].pop(key, None)
                    else:
                        self._spaces[space][key] = record.value
                position = await consumer.position(place)
                async with self._advanced:
                    self._position = position
                    self._advanced.notify_all()


@asynccontextmanager
async def open_shared(hosts: str, settings: KafkaSettings) -> AsyncIterator[KafkaShared]:
    """For a command, which should fail rather than wait if there is no broker."""
    cluster = Cluster(hosts, settings)
    await join_at_once(cluster)
    shared = KafkaShared(cluster)
    async with shared.following():
        yield shared
