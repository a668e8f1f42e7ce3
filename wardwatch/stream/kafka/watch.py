"""Whether forecasts are still being made: the workers' reports, and the state of the brokers."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass

import msgspec
from aiokafka import TopicPartition

from wardwatch.stream.kafka.cluster import Cluster
from wardwatch.stream.kafka.log import BROKER_TROUBLE, admin_of, consumer_of
from wardwatch.stream.kafka.wire import Progress
from wardwatch.stream.runtime import Health

STOPPED_AFTER = 4.0  # seconds; a healthy partition's report is about a second old
SURVEY_EVERY, SURVEY_TIMEOUT = 1.0, 5.0  # seconds


@dataclass
class _Report:
    progress: Progress
    current_at: float  # when, on our steady clock, its last message reached the broker


class Watch:
    def __init__(self, cluster: Cluster, partitions: int) -> None:
        self._cluster, self._partitions = cluster, partitions
        self._started = time.monotonic()
        self._reports: dict[int, _Report] = {}
        self._ends: dict[int, int] = {}
        self._brokers: set[int] = set()
        self._expected: set[int] = set()  # the brokers that hold copies of the input
        self.reachable = True

    def health(self, view_lag: float) -> Health:
        now, reports = time.monotonic(), self._reports
        lags = [
            now - (reports[number].current_at if number in reports else self._started)
            for number in range(self._partitions)
        ]
        stopped = sum(lag > STOPPED_AFTER or n not in reports for n, lag in enumerate(lags))
        lost = len(self._expected - self._brokers)
        found = {
            "no Kafka broker answers": not self.reachable,
            f"{lost} of {len(self._expected)} Kafka brokers are lost": lost and self.reachable,
            f"{stopped} of {self._partitions} partitions have no worker, or it is behind": stopped,
            "this server is behind the workers": view_lag > STOPPED_AFTER,
            "a model or the monitor is failing; see the workers’ logs": any(
                r.progress.failing for r in reports.values()
            ),
        }
        waiting = (self._ends.get(n, 0) - r.progress.position for n, r in reports.items())
        return Health(
            live=self.reachable and not stopped and view_lag <= STOPPED_AFTER,
            lag=max(view_lag, *lags),
            problems=[problem for problem, present in found.items() if present],
            gauges={
                "kafka_lag_messages": sum(max(0, count) for count in waiting),
                "kafka_partitions_stopped": stopped,
                "kafka_brokers": len(self._brokers),
                "kafka_brokers_lost": lost,
            },
        )

    async def follow_workers(self) -> None:
        place = TopicPartition(self._cluster.name("progress"), 0)
        async with consumer_of(self._cluster) as consumer:
            consumer.assign([place])
            await consumer.seek_to_end()
            async for record in consumer:
                try:
                    progress = msgspec.json.decode(record.value or b"", type=Progress)
                except msgspec.DecodeError:
                    continue  # with no good reports, the partition shows as stopped
                # Both times are the brokers', so no clock of ours or a worker's comes into it.
                behind = max(0.0, record.timestamp / 1000 - progress.received)
                self._reports[progress.partition] = _Report(progress, time.monotonic() - behind)

    async def survey_brokers(self) -> None:
        name = self._cluster.name("messages")
        places = [TopicPartition(name, number) for number in range(self._partitions)]
        try:
            async with admin_of(self._cluster) as admin, consumer_of(self._cluster) as consumer:
                while True:
                    async with asyncio.timeout(SURVEY_TIMEOUT):
                        brokers = (await admin.describe_cluster())["brokers"]
                        (topic,) = await admin.describe_topics([name])
                    self._brokers = {broker["node_id"] for broker in brokers}
                    self._expected = {n for held in topic["partitions"] for n in held["replicas"]}
                    self.reachable = True
                    with suppress(*BROKER_TROUBLE):  # a partition may be between leaders
                        ends = await asyncio.wait_for(consumer.end_offsets(places), SURVEY_EVERY)
                        self._ends = {place.partition: end for place, end in ends.items()}
                    await asyncio.sleep(SURVEY_EVERY)
        except BROKER_TROUBLE:
            if not await self._any_answers():
                self.reachable, self._brokers = False, set()
            raise

    async def _any_answers(self) -> bool:
        """The request that failed may have gone to the one broker that is lost."""
        try:
            async with asyncio.timeout(SURVEY_TIMEOUT), admin_of(self._cluster):
                return True
        except BROKER_TROUBLE:
            return False
