"""docker-compose.yml with no Docker engine: Compose's validator, and its commands as processes."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest

from tests.support.kafka import CACHE, ROOT
from tests.support.server import eventually, free_port
from wardwatch.validation.kafka.broker import Broker


@pytest.fixture(scope="module")
def services():
    for program in (["docker", "compose"], ["docker-compose"]):
        if shutil.which(program[0]):
            version = subprocess.run([*program, "version", "--short"], capture_output=True)
            if version.returncode == 0 and not version.stdout.startswith(b"1."):
                command = [*program, "config", "--format", "json"]
                return json.loads(subprocess.check_output(command, cwd=ROOT))["services"]
    pytest.skip("Docker Compose 2 or later is not installed")


def test_every_service_restarts_is_checked_and_holds_no_secret(services):
    assert services.keys() == {"kafka", "worker", "server", "simulator"}
    for service in services.values():
        assert service["restart"] == "unless-stopped"
        assert service["healthcheck"]["test"]
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", ()))
        names = " ".join(service.get("environment", ()))
        assert not any(word in names for word in ("TOKEN", "PASSWORD", "SECRET"))
    (volume,) = services["kafka"]["volumes"]
    assert volume["target"] == services["kafka"]["environment"]["KAFKA_LOG_DIRS"]
    assert services["kafka"]["user"] == "appuser"
    assert "\nUSER 10001\n" in (ROOT / "Dockerfile").read_text()


@pytest.mark.kafka
def test_its_commands_give_a_live_ward(services, java, tmp_path):
    kafka, controller, server = free_port(), free_port(), free_port()
    here = {  # each container's addresses and folders, as they are on this machine
        "/var/lib/kafka/data": f"{tmp_path}/kafka/log",
        "/tmp/alive": f"{tmp_path}/alive",
        "/data": f"{tmp_path}/data",
        "0.0.0.0": "127.0.0.1",
        "kafka:": "127.0.0.1:",
        "server:": "127.0.0.1:",
        "9092": str(kafka),
        "9093": str(controller),
        "8000": str(server),
        "$$": "$",
    }
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path}

    def localised(word):
        return re.sub("|".join(map(re.escape, here)), lambda found: here[found[0]], word)

    def start(name):
        process = subprocess.Popen(map(localised, services[name]["command"]), env=environment)
        running.callback(process.wait)
        running.callback(process.kill)

    def healthy(name):
        kind, *words = map(localised, services[name]["healthcheck"]["test"])
        command = ["sh", "-c", *words] if kind == "CMD-SHELL" else words
        return subprocess.run(command, env=environment, capture_output=True).returncode == 0

    settings = {
        name.removeprefix("KAFKA_").lower().replace("_", "."): localised(value)
        for name, value in services["kafka"]["environment"].items()
    }
    assert not any(map(healthy, services))
    with ExitStack() as running:
        running.enter_context(Broker(tmp_path / "kafka", kafka, cache=CACHE, settings=settings))
        for name in ["server", *["worker"] * services["worker"]["deploy"]["replicas"]]:
            start(name)
        eventually(lambda: all(map(healthy, services)), 180)
        start("simulator")
        documented = "wardwatch token create --role clinician --kafka kafka:9092"
        token = subprocess.check_output(localised(documented).split(), env=environment, text=True)
        headers = {"Authorization": f"Bearer {token.strip()}"}
        with httpx.Client(base_url=f"http://127.0.0.1:{server}/v1", headers=headers) as client:
            eventually(lambda: len(client.get("/stays").json()) == 12, 180)
            assert eventually(lambda: client.get("/alerts").json())[0]["simulated"]
