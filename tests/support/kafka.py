"""A worker without Faust, so that a test decides what is delivered and when."""

import asyncio
import json
from pathlib import Path

from wardwatch.stream.kafka.cluster import partition_of
from wardwatch.stream.kafka.log import Outgoing
from wardwatch.stream.kafka.worker import Worker
from wardwatch.stream.monitor import Monitor

ROOT = Path(__file__).parents[2]
CACHE = ROOT / ".cache/kafka"
PASSWORD = "only-for-this-test"


def put(rig, *messages, partition=None):
    """Write plain JSON, as another system would."""
    count = rig.manifest.partitions
    return rig.write(
        *(
            Outgoing(
                "messages",
                partition_of(m["stay"], count) if partition is None else partition,
                m.get("stay", "").encode(),
                json.dumps(m).encode(),
            )
            for m in messages
        )
    )


def work(rig, *deliveries, monitor=None, save=False):
    """Start from the changelog, and take each delivery; by default, the whole input at once."""
    monitor = Monitor([]) if monitor is None else monitor
    deliveries = deliveries or [rig.records("messages")]

    async def run():
        worker = Worker(rig.cluster, rig.manifest, monitor)
        try:
            await worker.hold(range(rig.manifest.partitions), afresh=True)
            for records in deliveries:
                await worker.take(records)
            if save:
                await worker.save_all()
        finally:
            await worker.close()

    asyncio.run(run())
    return monitor


def raised(rig):
    """The stay and kind of each alert written, copies included."""
    return sorted((alert.stay, alert.kind) for alert in rig.published("alerts") if alert.seq == 1)


def causes(rig):
    return [rejection.cause for rejection in rig.published("rejected")]
