"""Where the brokers are, what the topics are called, and which partition a stay is on."""

import re
from functools import lru_cache
from typing import Any, Literal

from wardwatch.errors import WardwatchError, needing
from wardwatch.stream.kafka.settings import KafkaSettings

with needing("kafka"):  # every module that uses a Kafka library imports this one first
    from aiokafka.partitioner import murmur2

Topic = Literal[
    "messages",
    "changelog",
    "beds",
    "forecasts",
    "alerts",
    "audit",
    "rejected",
    "progress",
    "shared",
    "manifest",
]
REQUEST_TIMEOUT = 15  # seconds
_HOST = re.compile(r"(\[[0-9A-Fa-f:.]+\]|[\w.-]+)(?::(\d{1,5}))?")


class Cluster:
    def __init__(self, hosts: str, settings: KafkaSettings | None = None) -> None:
        self.hosts = [_with_port(host.strip()) for host in hosts.split(",")]
        self.settings = (settings or KafkaSettings()).with_environment()
        self.options: dict[str, Any] = {
            "bootstrap_servers": self.hosts,
            "client_id": "wardwatch",
            "request_timeout_ms": REQUEST_TIMEOUT * 1000,
            **self.settings.security(),
        }

    def __str__(self) -> str:
        return f"Kafka at {','.join(self.hosts)}"

    def name(self, topic: Topic) -> str:
        return f"{self.settings.prefix}.{topic}"


@lru_cache(maxsize=1 << 17)
def partition_of(stay: str, partitions: int) -> int:
    """Where Kafka's own Java producer puts a record whose key is this stay."""
    return int(murmur2(stay.encode()) & 0x7FFFFFFF) % partitions


def _with_port(host: str) -> str:
    parts = _HOST.fullmatch(host)
    if parts is None or int(parts[2] or 0) > 65535:
        raise WardwatchError(f"--kafka takes HOST:PORT, separated by commas, not {host!r}")
    return f"{parts[1]}:{parts[2] or 9092}"
