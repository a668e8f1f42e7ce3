"""Things that go wrong, done on purpose while a synthetic ward keeps sending."""

import signal
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from random import Random
from threading import Event
from typing import Self

from wardwatch.clinical.messages import Message
from wardwatch.simulator.synthetic import SyntheticWard
from wardwatch.stream.kafka.cluster import Topic
from wardwatch.stream.kafka.log import Outgoing
from wardwatch.stream.kafka.producer import MessageProducer
from wardwatch.validation.kafka.broker import Broker
from wardwatch.validation.kafka.comparison import Verdict, compare
from wardwatch.validation.kafka.rig import Rig

PARTITIONS = 6
SEND_EVERY = 0.2  # seconds
UNDECODABLE = (b"\xff\xfe\x00", b'{"type": "observe", "stay":', b"[]", b"", None)


class Trial:
    """Two workers under load. Each fault returns once its cause is gone, not its effects."""

    def __init__(self, rig: Rig, rate: float, seed: int = 0, beds: int = 40) -> None:
        self.rig, self._chance = rig, Random(seed)
        start = datetime(2027, 1, 1, tzinfo=UTC)
        self._source = SyntheticWard(start, beds, seed=seed, every=900).messages()
        self._batch = max(1, round(rate * SEND_EVERY))
        self._sent: list[Message] = []
        self._undecodable: set[tuple[int, int]] = set()
        self._enough = Event()
        self._thread = ThreadPoolExecutor(1)

    def __enter__(self) -> Self:
        self.rig.add_worker()
        self.rig.add_worker()
        self.rig.balanced()
        self._sending = self._thread.submit(self._send)
        return self

    def __exit__(self, *_: object) -> None:
        self._enough.set()
        self._thread.shutdown(wait=False)

    def verdict(self) -> Verdict:
        """End the load and the workers, and compare what they did with the embedded runtime."""
        self._enough.set()
        self._sending.result()
        self.rig.balanced()
        self.rig.drained()
        for worker in self.rig.workers:
            worker.stop()
        return compare(self.rig, self._sent, self._undecodable)

    def kill_a_worker(self) -> None:
        worker = self._chance.choice(self.rig.workers)
        worker.kill()
        worker.start()

    def join_and_leave(self) -> None:
        self.rig.add_worker()
        self.rig.balanced()
        self.rig.workers.pop(self._chance.randrange(2)).stop()

    def freeze_a_worker(self) -> None:
        self.rig.balanced()
        frozen, other = self._chance.sample(self.rig.workers, 2)
        frozen.process.send_signal(signal.SIGSTOP)
        everything = self.rig.manifest.partitions
        self.rig.until(lambda: len(other.partitions()) == everything, "the other takes over")
        self.rig.drained()
        frozen.process.send_signal(signal.SIGCONT)

    def restart_the_broker(self) -> None:
        self.rig.broker.kill()
        self.rig.broker.start()

    def refuse_output(self, topic: Topic | None = None) -> None:
        """A worker is killed while it holds output that the broker will not take."""
        topics: list[Topic] = ["alerts", "forecasts", "changelog"]
        topic = topic or self._chance.choice(topics)
        self.rig.balanced()
        worker = self._chance.choice(self.rig.workers)
        before = worker.output().count("MessageSizeTooLarge")
        self.rig.configure(topic, {"max.message.bytes": "100"})
        self.rig.until(lambda: worker.output().count("MessageSizeTooLarge") > before, "it refuses")
        worker.kill()
        self.rig.configure(topic, {"max.message.bytes": "1048588"})
        worker.start()

    def write_undecodable(self) -> None:
        partition = self._chance.randrange(self.rig.manifest.partitions)
        records = [Outgoing("messages", partition, b"\xff", value) for value in UNDECODABLE]
        self._undecodable.update((partition, offset) for offset in self.rig.write(*records))

    def _send(self) -> None:
        with MessageProducer(self.rig.broker.hosts, self.rig.settings) as producer:
            due = time.monotonic()
            while not self._enough.wait(max(0, (due := due + SEND_EVERY) - time.monotonic())):
                producer.send(batch := list(islice(self._source, self._batch)))
                self._sent += batch


FAULTS: tuple[Callable[[Trial], None], ...] = (
    Trial.kill_a_worker,
    Trial.join_and_leave,
    Trial.freeze_a_worker,
    Trial.restart_the_broker,
    Trial.refuse_output,
    Trial.write_undecodable,
)


def random_trial(
    folder: Path, count: int, rate: float, seed: int, say: Callable[[str], None]
) -> Verdict:
    """About half of the faults strike before the workers have got over the one before."""
    chance = Random(seed)
    faults = [FAULTS[number % len(FAULTS)] for number in range(count)]
    chance.shuffle(faults)
    with (
        Broker(folder / "broker") as broker,
        Rig(broker, folder, PARTITIONS) as rig,
        Trial(rig, rate, seed) as trial,
    ):
        for number, fault in enumerate(faults, 1):
            if chance.random() < 0.5:
                rig.drained()
            time.sleep(chance.uniform(0, 3))
            say(f"{number}/{count} {fault.__name__.replace('_', ' ')}")
            fault(trial)
        return trial.verdict()
