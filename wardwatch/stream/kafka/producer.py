"""Writes messages straight to the input topic, as any other system may."""

from collections.abc import Sequence
from typing import Self

import msgspec

from wardwatch.clinical.messages import Message
from wardwatch.errors import WardwatchError
from wardwatch.stream.kafka.cluster import Cluster, partition_of
from wardwatch.stream.kafka.settings import KafkaSettings
from wardwatch.stream.kafka.topics import ensure_topics, explained

# isort: split
from kafka import KafkaProducer
from kafka.errors import KafkaError
from kafka.future import Future


class MessageProducer:
    """It rides out a broker outage of up to two minutes, and its retries write no copies."""

    def __init__(self, hosts: str, settings: KafkaSettings | None = None) -> None:
        self._cluster = Cluster(hosts, settings)
        self._topic = self._cluster.name("messages")
        self._partitions = ensure_topics(self._cluster, ("messages",))
        self._producer = KafkaProducer(
            **self._cluster.options,
            enable_idempotence=True,
            batch_size=256 << 10,
            linger_ms=50,  # `send` flushes, so this only keeps batches whole
            reconnect_backoff_max_ms=1000,
            metrics_enabled=False,
        )

    def send(self, messages: Sequence[Message]) -> None:
        """Return once the broker has them all."""
        try:
            receipts = [self._send(message) for message in messages]
            self._producer.flush()
            for receipt in receipts:
                if receipt.failed():
                    raise receipt.exception
        except KafkaError as error:
            raise explained(self._cluster, error) from None

    def _send(self, message: Message) -> Future:
        if message.stay is None:
            raise WardwatchError("a tick that is sent must name its stay")
        return self._producer.send(
            self._topic,
            key=message.stay.encode(),
            value=msgspec.json.encode(message),
            partition=partition_of(message.stay, self._partitions),
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._producer.close(timeout=1)
