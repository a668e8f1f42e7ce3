from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.support.kafka import CACHE
from tests.support.server import admit, free_port, observe, send
from wardwatch.validation.kafka.broker import Broker
from wardwatch.validation.kafka.rig import Rig

pytestmark = pytest.mark.kafka


def node(folder, number, controller):
    """The first is also the controller."""
    port = free_port()
    listeners = [f"PLAINTEXT://127.0.0.1:{port}", f"CONTROLLER://127.0.0.1:{controller}"]
    settings = {
        "node.id": number,
        "process.roles": "broker,controller" if number == 1 else "broker",
        "listeners": ",".join(listeners if number == 1 else listeners[:1]),
        "controller.quorum.voters": f"1@127.0.0.1:{controller}",
        "offsets.topic.replication.factor": 3,
    }
    return Broker(folder / f"broker-{number}", port, cache=CACHE, settings=settings)


def test_one_of_three_brokers_is_lost_and_alerts_go_on(java, tmp_path):
    controller = free_port()
    with ExitStack() as running, ThreadPoolExecutor() as threads:
        brokers = list(threads.map(lambda n: node(tmp_path, n, controller), (1, 2, 3)))
        list(threads.map(running.enter_context, brokers))
        rig = running.enter_context(Rig(brokers[0], tmp_path, partitions=3))
        rig.add_worker()
        client = running.enter_context(rig.server()).client()
        stays = [f"s{number}" for number in range(20)]
        send(client, *map(admit, stays))
        rig.drained()

        brokers[2].kill()
        critical = [observe(stay, lactate=6) for stay in stays]
        rig.until(lambda: client.post("/v1/events", json=critical).is_success, "it is confirmed")
        rig.until(lambda: len(client.get("/v1/alerts").json()) == len(stays), "alerts are raised")
        expected = ["1 of 3 Kafka brokers are lost"]
        rig.until(lambda: client.get("/readyz").json()["problems"] == expected, "it is ready")
        assert "wardwatch_kafka_brokers_lost 1.0" in client.get("/metrics").text
        rig.workers[0].stop()
        assert len(rig.saved_stays()) == len(stays)
