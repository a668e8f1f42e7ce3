"""Creates the topics, and refuses ones whose settings would lose or misplace data."""

import logging
import re
from contextlib import closing
from typing import Any, get_args

from wardwatch.errors import WardwatchError
from wardwatch.stream.kafka.cluster import Cluster, Topic

# isort: split
from kafka.admin import ConfigResource, KafkaAdminClient
from kafka.errors import AuthorizationError, KafkaError, TopicAlreadyExistsError, for_code

TOPICS: tuple[Topic, ...] = get_args(Topic)
BY_STAY: tuple[Topic, ...] = ("messages", "changelog", "beds", "forecasts")  # others: 1 partition
CONNECT_TIMEOUT = 5  # seconds
_MINUTE, _DAY = 60_000, 86_400_000

_FOREVER = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
# A stay's clock is the broker's: it is the same on redelivery, whatever a producer claims.
_STAMPED = {"cleanup.policy": "delete", "message.timestamp.type": "LogAppendTime"}
REQUIRED: dict[Topic, dict[str, str]] = {
    "messages": _STAMPED,
    "changelog": _FOREVER,
    "beds": {"retention.bytes": "-1"},
    "forecasts": {"cleanup.policy": "delete"},
    "alerts": _FOREVER,
    "audit": _FOREVER,
    "rejected": {"cleanup.policy": "delete"},
    "progress": _STAMPED,
    "shared": {"cleanup.policy": "compact"},
    "manifest": _FOREVER,
}
_SMALL_SEGMENTS = {"segment.bytes": 32 << 20, "segment.ms": 60 * _MINUTE}  # reclaimed sooner
_PREFERRED: dict[Topic, dict[str, Any]] = {
    "changelog": _SMALL_SEGMENTS,
    "beds": {"cleanup.policy": "compact,delete", **_SMALL_SEGMENTS},
    "progress": {"retention.ms": 60 * _MINUTE, **_SMALL_SEGMENTS},
    # A server that was cut off must still find that a token was revoked.
    "shared": {"delete.retention.ms": 7 * _DAY, **_SMALL_SEGMENTS},
}


class _LastFailure(logging.Handler):
    """kafka-python raises a bare timeout, and only logs the cause: a wrong password, say."""

    cause = ""

    def emit(self, record: logging.LogRecord) -> None:
        found = re.fullmatch(r"Bootstrap connection .*? failed: (.*) \(.*\)", record.getMessage())
        # A hang-up follows its cause, and the last try is cut short by our own deadline.
        if found and not (self.cause and re.search("disconnected|TimedOut|Timeout", found[1])):
            self.cause = found[1]


_last_failure = _LastFailure()
logging.getLogger("kafka").addHandler(_last_failure)
logging.getLogger("kafka").propagate = False  # it would repeat itself at every retry


class Unreachable(WardwatchError):
    """No broker answered. Waiting may help."""


def ensure_topics(cluster: Cluster, topics: tuple[Topic, ...] = TOPICS) -> int:
    """Create those that are missing, check them all, and give the number of input partitions."""
    try:
        admin = KafkaAdminClient(**cluster.options, bootstrap_timeout_ms=CONNECT_TIMEOUT * 1000)
        with closing(admin):
            existing = admin.list_topics()
            for topic in topics:
                if cluster.name(topic) not in existing:
                    _create(admin, cluster, topic)
            admin.wait_for_topics([cluster.name(topic) for topic in topics])
            _check(admin, cluster, topics)
            return _partitions(admin, cluster, "messages")
    except (KafkaError, OSError) as error:
        raise explained(cluster, error) from None


def explained(cluster: Cluster, error: Exception) -> WardwatchError:
    if isinstance(error, AuthorizationError) or not getattr(error, "retriable", True):
        return WardwatchError(f"{cluster} refused: {error}")
    cause, _last_failure.cause = _last_failure.cause or error, ""
    return Unreachable(
        f"cannot reach {cluster} ({cause}); check the address and the TLS and SASL settings"
    )


def _create(admin: KafkaAdminClient, cluster: Cluster, topic: Topic) -> None:
    settings = cluster.settings
    replicas = settings.replicas or min(3, len(admin.describe_cluster()["brokers"]))
    configs = {
        "retention.ms": settings.retention_days * _DAY,
        "retention.bytes": -1,
        "min.insync.replicas": 2 if replicas > 2 else 1,
        "unclean.leader.election.enable": "false",
        **_PREFERRED.get(topic, {}),
        **REQUIRED[topic],
    }
    if replicas == 1 and topic not in ("beds", "progress"):  # those two are written afresh
        configs["flush.messages"] = 1  # with no second copy, only the disk survives a power cut
    if topic == "messages":
        partitions = settings.partitions
    else:
        partitions = _partitions(admin, cluster, "messages") if topic in BY_STAY else 1
    wanted = {
        "num_partitions": partitions,
        "replication_factor": replicas,
        "configs": {key: str(value) for key, value in configs.items()},
    }
    (result,) = admin.create_topics({cluster.name(topic): wanted}, raise_errors=False)["topics"]
    if result["error_code"] not in (0, TopicAlreadyExistsError.errno):
        raise for_code(result["error_code"])(f"{cluster.name(topic)}: {result['error_message']}")


def _partitions(admin: KafkaAdminClient, cluster: Cluster, topic: Topic) -> int:
    admin.wait_for_topics([cluster.name(topic)])
    return len(admin.describe_topics([cluster.name(topic)])[0]["partitions"])


def _check(admin: KafkaAdminClient, cluster: Cluster, topics: tuple[Topic, ...]) -> None:
    resources = [ConfigResource("topic", cluster.name(topic)) for topic in topics]
    found = admin.describe_configs(resources, config_filter="all")["topic"]
    by_stay = _partitions(admin, cluster, "messages")
    for topic in topics:
        name = cluster.name(topic)
        if not found[name]:
            raise WardwatchError(
                f"the settings of topic {name} cannot be read; allow DescribeConfigs"
            )
        for key, needed in REQUIRED[topic].items():
            if (value := found[name][key]["value"]) != needed:
                raise WardwatchError(f"topic {name} has {key}={value}; it must be {needed}")
        has, needs = _partitions(admin, cluster, topic), by_stay if topic in BY_STAY else 1
        if has != needs:
            raise WardwatchError(f"topic {name} has {has} partitions; it must have {needs}")
