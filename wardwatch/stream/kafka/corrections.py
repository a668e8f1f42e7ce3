"""Finds in the input topic the readings that corrections replace."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from aiokafka import TopicPartition

from wardwatch.clinical.intake import read_message
from wardwatch.clinical.messages import Correct, Message
from wardwatch.stream.corrections import fill_was
from wardwatch.stream.kafka.cluster import Cluster, partition_of
from wardwatch.stream.kafka.log import consumer_of, read

EARLY = 300  # seconds by which a live reading may arrive before its own time
SEARCH_TIME = 4.0  # seconds; the monitor sets aside, visibly, a correction that it cannot place


async def complete(cluster: Cluster, partitions: int, messages: Sequence[Message]) -> list[Message]:
    """The messages, with `was` filled in on their corrections."""
    by_partition: dict[int, list[Correct]] = defaultdict(list)
    for message in messages:
        if isinstance(message, Correct):
            by_partition[partition_of(message.stay, partitions)].append(message)
    earlier: list[Message] = []
    with suppress(TimeoutError):
        async with asyncio.timeout(SEARCH_TIME):
            await asyncio.gather(
                *(_search(cluster, *each, earlier) for each in by_partition.items())
            )
    by_reading: dict[object, list[Message]] = defaultdict(list)
    for message in earlier:
        by_reading[message.stay, message.time].append(message)
    completed = []
    for message in messages:
        same = by_reading[message.stay, message.time]
        completed.append(fill_was(message, same) if isinstance(message, Correct) else message)
        same.append(message)
    return completed


async def _search(
    cluster: Cluster, partition: int, corrections: list[Correct], found: list[Message]
) -> None:
    place = TopicPartition(cluster.name("messages"), partition)
    wanted = {(correct.stay, correct.time) for correct in corrections}
    keys = {stay.encode() for stay, _ in wanted}
    since = max(0, min(time for _, time in wanted).timestamp() - EARLY)
    async with consumer_of(cluster) as consumer:
        first = (await consumer.offsets_for_times({place: int(since * 1000)}))[place]
    # A simulated stay may run ahead of the broker's clock, and then its readings could be anywhere.
    async for batch in read(cluster, "messages", partition, first.offset if first else 0):
        for record in batch:
            message = read_message(record.value or b"", []) if record.key in keys else None
            if message is not None and (message.stay, message.time) in wanted:
                found.append(message)
