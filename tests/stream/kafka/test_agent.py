import asyncio

import pytest

from wardwatch.stream.kafka.agent import Agent
from wardwatch.stream.kafka.cluster import Cluster
from wardwatch.stream.kafka.settings import KafkaSettings
from wardwatch.stream.kafka.topics import ensure_topics
from wardwatch.stream.tasks import beside

pytestmark = pytest.mark.kafka


def test_a_group_formed_while_the_broker_denied_the_topic_soon_gets_it(broker, tmp_path):
    """A broker that has just restarted can answer so."""
    cluster = Cluster(broker.hosts, KafkaSettings(prefix="denied", partitions=2))

    async def run():
        assigned = asyncio.Queue()

        class Listener:
            async def hold(self, partitions, afresh):
                await assigned.put(partitions)

            async def save_all(self):
                pass

        agent = Agent(cluster, Listener(), str(tmp_path))
        try:
            async with beside(agent.run(), agent.feed()), asyncio.timeout(90):
                assert await assigned.get() == set()
                await asyncio.to_thread(ensure_topics, cluster)
                while await assigned.get() != {0, 1}:
                    pass
        finally:
            await agent.app.stop()

    asyncio.run(run())
