"""One real broker for all these tests, with a port for each kind of security."""

import subprocess
from types import SimpleNamespace

import pytest

from tests.support.kafka import CACHE, PASSWORD
from tests.support.server import free_port
from wardwatch.validation.kafka.broker import Broker, missing_tools
from wardwatch.validation.kafka.rig import Rig

MODULES = "org.apache.kafka.common.security"


@pytest.fixture(scope="session")
def java():
    if missing := missing_tools():
        pytest.skip(f"a real Kafka needs Java 17 and Maven; not found: {missing}")


@pytest.fixture(scope="session")
def secure(tmp_path_factory):
    """Self-signed certificates, and the ports that use them."""
    folder = tmp_path_factory.mktemp("tls")
    for name in ("broker", "client"):
        request = "openssl req -x509 -newkey rsa:2048 -nodes -addext subjectAltName=IP:127.0.0.1"
        files = f"-subj /CN={name} -keyout {name}.key -out {name}.crt"
        subprocess.run(f"{request} {files}".split(), cwd=folder, check=True, capture_output=True)
    both = (folder / "broker.key").read_text() + (folder / "broker.crt").read_text()
    (folder / "broker.pem").write_text(both)
    return SimpleNamespace(folder=folder, ports={"SSL": free_port(), "SASL_SSL": free_port()})


@pytest.fixture(scope="session")
def broker(java, secure, tmp_path_factory):
    settings = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": secure.folder / "broker.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": secure.folder / "client.crt",
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": (
            f'{MODULES}.plain.PlainLoginModule required user_ward="{PASSWORD}";'
        ),
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": (
            f"{MODULES}.scram.ScramLoginModule required;"
        ),
    }
    folder = tmp_path_factory.mktemp("broker")
    with Broker(folder, cache=CACHE, listeners=secure.ports, settings=settings) as running:
        yield running


@pytest.fixture
def rig(broker, tmp_path):
    with Rig(broker, tmp_path, partitions=2) as made:
        yield made
