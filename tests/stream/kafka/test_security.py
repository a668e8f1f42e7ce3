import asyncio
from contextlib import closing
from datetime import UTC, datetime

import pytest
from kafka.admin import KafkaAdminClient, UserScramCredentialUpsertion
from msgspec.structs import replace

from tests.support.kafka import PASSWORD, raised
from wardwatch.clinical.messages import Observe, Value
from wardwatch.errors import WardwatchError
from wardwatch.stream.kafka.agent import run_worker
from wardwatch.stream.kafka.cluster import Cluster
from wardwatch.stream.kafka.producer import MessageProducer
from wardwatch.stream.kafka.runtime import open_runtime
from wardwatch.stream.monitor import Monitor
from wardwatch.stream.tasks import beside

pytestmark = pytest.mark.kafka


def access(rig, secure, way):
    settings = replace(rig.settings, ca_file=str(secure.folder / "broker.crt"))
    if way == "certificate":
        client = secure.folder / "client"
        files = {"cert_file": f"{client}.crt", "key_file": f"{client}.key"}
        return f"127.0.0.1:{secure.ports['SSL']}", replace(settings, **files)
    settings = replace(settings, sasl=way, username="ward", password=PASSWORD)
    return f"127.0.0.1:{secure.ports['SASL_SSL']}", settings


@pytest.mark.parametrize("way", ["certificate", "PLAIN", "SCRAM-SHA-512"])
def test_producer_worker_and_server_all_work_over_tls(rig, secure, tmp_path, way):
    with closing(KafkaAdminClient(**rig.cluster.options)) as admin:
        user = UserScramCredentialUpsertion("ward", "SCRAM-SHA-512", PASSWORD)
        admin.alter_user_scram_credentials([user])
    hosts, settings = access(rig, secure, way)
    with MessageProducer(hosts, settings) as producer:
        producer.send([Observe(stay="a", time=datetime.now(UTC), values=[Value("lactate", 6)])])

    async def run():
        async with (
            beside(run_worker(Cluster(hosts, settings), Monitor([]))),
            open_runtime(hosts, tmp_path, settings) as runtime,
            asyncio.timeout(120),
        ):
            await runtime.view.changed("")

    asyncio.run(run())
    assert raised(rig) == [("a", "lactate_high")]


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        # The broker hangs up as it refuses, and over TLS the client may see that first.
        ({"password": "wrong"}, "(?i)authentication|socket disconnected.*SASL settings"),
        ({"ca_file": None, "tls": True}, "(?i)certificate"),
    ],
)
def test_a_wrong_password_or_an_untrusted_broker_is_refused(rig, secure, wrong, cause):
    hosts, settings = access(rig, secure, "PLAIN")
    with pytest.raises(WardwatchError, match=cause) as refused:
        MessageProducer(hosts, replace(settings, **wrong))
    assert PASSWORD not in str(refused.value)
