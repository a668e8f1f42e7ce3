import asyncio
import subprocess
import sys
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st
from kafka.admin import KafkaAdminClient
from kafka.partitioner.default import murmur2
from typer.testing import CliRunner

from wardwatch.cli import app
from wardwatch.errors import WardwatchError
from wardwatch.stream.kafka.cluster import Cluster, partition_of
from wardwatch.stream.kafka.log import Outgoing
from wardwatch.stream.kafka.manifest import join
from wardwatch.stream.kafka.settings import KafkaSettings
from wardwatch.stream.kafka.topics import BY_STAY, ensure_topics


@given(st.text(min_size=1), st.integers(1, 100))
def test_stays_go_where_other_clients_put_them(stay, partitions):
    assert partition_of(stay, partitions) == (murmur2(stay.encode()) & 0x7FFFFFFF) % partitions


def test_hosts_are_checked():
    assert Cluster("a, b:1,[::1]:2").hosts == ["a:9092", "b:1", "[::1]:2"]
    for hosts in ("", "a:b", "kafka://a:1", "a:1,", "a:99999"):
        with pytest.raises(WardwatchError, match="HOST:PORT"):
            Cluster(hosts)


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"sasl": "PLAIN", "username": "u", "password": "p"}, "in clear"),
        ({"username": "u", "password": "p"}, "go together"),
        ({"ca_file": "absent.pem"}, "ca_file"),
    ],
)
def test_unsafe_or_partial_security_is_refused(settings, complaint):
    with pytest.raises(WardwatchError, match=complaint):
        Cluster("a", KafkaSettings(**settings))


def test_the_environment_overrides_the_file(monkeypatch):
    monkeypatch.setenv("WARDWATCH_KAFKA_PARTITIONS", "3")
    assert Cluster("a", KafkaSettings(partitions=5)).settings.partitions == 3
    monkeypatch.setenv("WARDWATCH_KAFKA_PARTITIONS", "0")
    with pytest.raises(WardwatchError, match="partitions"):
        Cluster("a")


@pytest.mark.parametrize("module", ["agent", "producer", "runtime", "shared", "topics"])
def test_a_missing_extra_is_named(module):
    hide = "import sys; sys.modules.update(aiokafka=None, faust=None, kafka=None)"
    program = f"{hide}; import wardwatch.stream.kafka.{module}"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "needs the `kafka` extra" in done.stderr


@pytest.mark.kafka
def test_topics_that_would_lose_data_are_refused(rig):
    for topic, key, bad, good in [
        ("messages", "cleanup.policy", "compact", "delete"),
        ("messages", "message.timestamp.type", "CreateTime", "LogAppendTime"),
        ("audit", "retention.ms", "86400000", "-1"),
        ("alerts", "retention.bytes", "1000000", "-1"),
    ]:
        rig.configure(topic, {key: bad})
        rig.until(lambda: refusal(rig), "the setting is refused")
        assert refusal(rig) == f"topic {rig.cluster.name(topic)} has {key}={bad}; it must be {good}"
        rig.configure(topic, {key: good})
        rig.until(lambda: not refusal(rig), "the setting is back")


def refusal(rig):
    try:
        ensure_topics(rig.cluster)
    except WardwatchError as error:
        return str(error)


@pytest.mark.kafka
def test_the_command_creates_and_lists_them(broker, monkeypatch):
    monkeypatch.setenv("WARDWATCH_KAFKA_PREFIX", "listed")
    monkeypatch.setenv("WARDWATCH_KAFKA_PARTITIONS", "2")
    lines = (
        CliRunner().invoke(app, ["kafka", "topics", "--kafka", broker.hosts]).output.splitlines()
    )
    assert {"listed.messages\t2", "listed.alerts\t1"} <= set(lines)
    with closing(KafkaAdminClient(bootstrap_servers=broker.hosts)) as admin:
        assert {line.split()[0] for line in lines} <= set(admin.list_topics())


@pytest.mark.kafka
def test_added_partitions_are_refused(rig):
    with closing(KafkaAdminClient(**rig.cluster.options)) as admin:
        admin.create_partitions({rig.cluster.name(topic): 3 for topic in BY_STAY})
    rig.until(lambda: not refusal(rig) and ensure_topics(rig.cluster) == 3, "they are added")
    with pytest.raises(WardwatchError, match="made with 2 partitions and now has 3"):
        asyncio.run(join(rig.cluster))


@pytest.mark.kafka
def test_a_newer_format_is_refused(rig):
    rig.write(Outgoing("manifest", 0, None, b'{"format": 2}'))
    with pytest.raises(WardwatchError, match="format 2"):
        asyncio.run(join(rig.cluster))


@pytest.mark.kafka
def test_those_who_start_together_agree(broker):
    cluster = Cluster(broker.hosts, KafkaSettings(prefix="together", partitions=2))

    async def start():
        return await asyncio.gather(*(join(cluster) for _ in range(3)))

    first, second, third = asyncio.run(start())
    assert first == second == third
