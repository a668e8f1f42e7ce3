"""Keeps a server's view in step with the output topics."""

import asyncio
import sqlite3
import time
from collections.abc import Mapping, Sequence

import msgspec
from aiokafka import AIOKafkaConsumer, TopicPartition

from wardwatch.stream.database import transaction
from wardwatch.stream.kafka.cluster import Cluster, Topic
from wardwatch.stream.kafka.log import BATCH, Stored, consumer_of
from wardwatch.stream.kafka.topics import BY_STAY
from wardwatch.stream.records import Published
from wardwatch.stream.view import View

# In the order they are applied: a bed before its alerts, and those before their audit.
OUTPUTS: tuple[Topic, ...] = ("beds", "forecasts", "alerts", "audit", "rejected")
REMEMBER_EVERY = 5.0  # seconds; after a restart the view drops the copies

_SCHEMA = """CREATE TABLE IF NOT EXISTS positions (
    topic TEXT, partition INT, position INT, PRIMARY KEY (topic, partition))"""
_decode = msgspec.json.Decoder(Published).decode


class Feed:
    def __init__(self, cluster: Cluster, partitions: int, view: View) -> None:
        self._cluster, self._view, self._database = cluster, view, view.archive.database
        self._positions = {
            TopicPartition(cluster.name(topic), number): 0
            for topic in OUTPUTS
            for number in range(partitions if topic in BY_STAY else 1)
        }
        self._database.execute(_SCHEMA)
        for topic, number, position in self._database.execute("SELECT * FROM positions"):
            self._positions[TopicPartition(topic, number)] = position
        self._remembered_at = self._level_at = time.monotonic()
        self.unreadable = 0
        self.caught_up = asyncio.Event()

    @property
    def lag(self) -> float:
        """Seconds since nothing was left to read."""
        return time.monotonic() - self._level_at

    async def follow(self) -> None:
        async with consumer_of(self._cluster) as consumer:
            consumer.assign(list(self._positions))
            for place, position in self._positions.items():
                consumer.seek(place, position)
            await self._read_to_end(consumer, list(self._positions))
            self.caught_up.set()
            while True:
                fetched = await consumer.getmany(timeout_ms=250, max_records=BATCH)
                level = sum(map(len, fetched.values())) < BATCH
                audits = {p: fetched.pop(p) for p in self._places("audit") if p in fetched}
                self._apply(fetched)
                if audits:  # whoever waits for one goes on to show the alert that it changed
                    await self._read_to_end(consumer, self._places("alerts"))
                    self._apply(audits)
                if level:
                    self._level_at = time.monotonic()
                await asyncio.sleep(0)

    def _places(self, topic: Topic) -> list[TopicPartition]:
        return [TopicPartition(self._cluster.name(topic), 0)]

    async def _read_to_end(self, consumer: AIOKafkaConsumer, places: list[TopicPartition]) -> None:
        for place, end in (await consumer.end_offsets(places)).items():
            while await consumer.position(place) < end:
                self._apply(await consumer.getmany(*places, timeout_ms=250, max_records=BATCH))

    def _apply(self, fetched: Mapping[TopicPartition, Sequence[Stored]]) -> None:
        records, places = [], []
        for place in self._positions:
            for stored in fetched.get(place, ()):
                try:
                    records.append(_decode(stored.value or b""))
                    places.append((stored.partition, stored.offset))
                except (msgspec.DecodeError, UnicodeDecodeError):
                    self.unreadable += 1
        try:
            if records:
                self._view.apply(records, places)
            self._positions.update((place, got[-1].offset + 1) for place, got in fetched.items())
            if time.monotonic() - self._remembered_at > REMEMBER_EVERY:
                self._remember()
        except sqlite3.OperationalError as error:  # a full disk, say: read them again later
            raise OSError(f"the data folder cannot be written ({error})") from None

    def _remember(self) -> None:
        beds = self._cluster.name("beds")  # the view holds open ones in memory only
        rows = [(*place, at) for place, at in self._positions.items() if place.topic != beds]
        with transaction(self._database):
            self._database.executemany("REPLACE INTO positions VALUES (?, ?, ?)", rows)
        self._remembered_at = time.monotonic()
