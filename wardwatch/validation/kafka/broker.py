"""A real one-node Apache Kafka on loopback, for development and tests. Maven fetches it."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Self

from xxhash import xxh3_64_hexdigest

from wardwatch.errors import WardwatchError
from wardwatch.validation.process import free_port

POM = Path(__file__).with_name("pom.xml")
CACHE = Path(".cache/kafka")
CLUSTER_ID = "wardwatch-development0"
START_TIMEOUT = 180  # seconds
JAVA = (
    "java",
    "-Xmx384m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",  # the optimising compiler would take a core for minutes
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
)
SMALL = {
    "offsets.topic.num.partitions": 1,
    "offsets.topic.replication.factor": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "auto.create.topics.enable": "false",
    "group.initial.rebalance.delay.ms": 0,
    "broker.heartbeat.interval.ms": 500,
    "broker.session.timeout.ms": 4000,  # a killed broker must expire before it can come back
    "num.network.threads": 1,
    "num.io.threads": 2,
    "background.threads": 2,
    "log.cleaner.dedupe.buffer.size": 16 << 20,
    "log.index.size.max.bytes": 1 << 20,
}


def missing_tools() -> list[str]:
    return [tool for tool in ("java", "mvn") if shutil.which(tool) is None]


def fetch_jars(cache: Path = CACHE) -> Path:
    """The folder of the broker's jars, downloaded on first use."""
    if missing := missing_tools():
        raise WardwatchError(f"a local Kafka needs Java 17 and Maven; not found: {missing}")
    jars = cache.resolve() / f"jars-{xxh3_64_hexdigest(POM.read_bytes())}"
    if not jars.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=jars.parent) as scratch:
            goal = ["dependency:copy-dependencies", f"-DoutputDirectory={scratch}/jars"]
            _run(["mvn", "--batch-mode", "--quiet", "--file", str(POM), *goal])
            with suppress(OSError):  # another process got there first
                Path(scratch, "jars").rename(jars)
    return jars


class Broker:
    """Keeps its log in `folder`, so it can be killed and started again.

    `listeners` adds ports by security protocol, such as `{"SASL_SSL": 9094}`.
    """

    def __init__(
        self,
        folder: Path,
        port: int | None = None,
        *,
        cache: Path = CACHE,
        listeners: Mapping[str, int] = {},
        settings: Mapping[str, object] = {},
    ) -> None:
        port, controller = port or free_port(), free_port()
        self._port, self.hosts = port, f"127.0.0.1:{port}"
        self.log = folder / "broker.log"
        self._java = [*JAVA, "-cp", f"{fetch_jars(cache)}{os.sep}*"]
        self._properties = folder / "server.properties"
        self._process: subprocess.Popen[bytes] | None = None
        ports = {"PLAINTEXT": port, **listeners, "CONTROLLER": controller}
        properties = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "log.dirs": (folder / "log").resolve().as_posix(),
            "listeners": ",".join(f"{name}://127.0.0.1:{at}" for name, at in ports.items()),
            "listener.security.protocol.map": ",".join(
                ["PLAINTEXT:PLAINTEXT", "CONTROLLER:PLAINTEXT", *(f"{n}:{n}" for n in listeners)]
            ),
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": f"1@127.0.0.1:{controller}",
            **SMALL,
            **settings,
        }
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._properties.write_text("".join(f"{k}={v}\n" for k, v in properties.items()))
        if not (folder / "log/meta.properties").exists():
            arguments = ["--cluster-id", CLUSTER_ID, "--config", str(self._properties)]
            _run([*self._java, "kafka.tools.StorageTool", "format", *arguments])

    def start(self) -> None:
        """Returns once the broker takes requests."""
        socket.create_server(("127.0.0.1", self._port)).close()  # says so plainly if it is taken
        with self.log.open("wb") as log:
            command = [*self._java, "kafka.Kafka", str(self._properties)]
            self._process = subprocess.Popen(command, stdout=log, stderr=log)
        deadline = time.monotonic() + START_TIMEOUT
        while b"Kafka Server started" not in self.log.read_bytes():
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise WardwatchError(f"Kafka did not start:\n{self.log.read_text()[-2000:]}")
            time.sleep(0.1)

    def wait(self) -> None:
        """Until interrupted."""
        if self._process is not None:
            self._process.wait()
        raise WardwatchError(f"Kafka has ended; see {self.log}")

    def kill(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.wait()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()  # Kafka mends its log at the next start, and a clean stop takes seconds


def _run(command: list[str]) -> None:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise WardwatchError(f"{command[0]} failed:\n{(done.stdout + done.stderr)[-2000:]}")
