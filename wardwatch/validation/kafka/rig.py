"""One installation on a local broker: its workers as supervised processes, and its topics."""

import asyncio
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, Self
from uuid import uuid4

import msgspec

from wardwatch.errors import WardwatchError
from wardwatch.stream.kafka.changelog import Changelog
from wardwatch.stream.kafka.cluster import Cluster, Topic
from wardwatch.stream.kafka.log import Outgoing, Writer, consumer_of, patiently, read
from wardwatch.stream.kafka.manifest import join
from wardwatch.stream.kafka.settings import KafkaSettings
from wardwatch.stream.kafka.topics import BY_STAY
from wardwatch.stream.kafka.wire import Progress
from wardwatch.stream.records import Published
from wardwatch.validation.kafka.broker import Broker
from wardwatch.validation.process import PATIENCE, ServerProcess

# isort: split
from aiokafka import TopicPartition
from kafka.admin import ConfigResource, KafkaAdminClient


class WorkerProcess:
    def __init__(self, log: Path, options: Sequence[str]) -> None:
        self._log, self._options = log, options
        self.start()

    def start(self) -> None:
        self._log.touch()
        self._started_at = self._log.stat().st_size
        with self._log.open("ab") as output:
            command = [sys.executable, "-m", "wardwatch", "worker", *self._options]
            self.process = subprocess.Popen(command, stdout=output, stderr=output)

    def output(self) -> str:
        """Since it last started."""
        return self._log.read_bytes()[self._started_at :].decode()

    def assignments(self) -> list[set[int]]:
        lines = self.output().splitlines()
        lists = (line.partition("monitoring partitions ")[2] for line in lines)
        return [msgspec.json.decode(text, type=set[int]) for text in lists if text]

    def partitions(self) -> set[int]:
        return next(reversed(self.assignments()), set())

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def stop(self) -> int:
        self.process.terminate()
        return self.process.wait(PATIENCE)


class Rig:
    """Several can share a broker, as each has topics of its own. `config` is more TOML."""

    def __init__(self, broker: Broker, folder: Path, partitions: int, config: str = "") -> None:
        self.broker, self.folder = broker, folder
        self.settings = KafkaSettings(prefix=f"rig-{uuid4().hex[:8]}", partitions=partitions)
        self.cluster = Cluster(broker.hosts, self.settings)
        self.manifest = asyncio.run(join(self.cluster))
        self.config = f'{config}\n[kafka]\nprefix = "{self.cluster.settings.prefix}"\n'
        self.workers: list[WorkerProcess] = []
        self.endings: list[str] = []  # the last words of workers that ended by themselves
        folder.mkdir(parents=True, exist_ok=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for worker in self.workers:
            worker.kill()

    def add_worker(self) -> WorkerProcess:
        (config_file := self.folder / f"worker-{uuid4().hex[:8]}.toml").write_text(self.config)
        options = ["--kafka", self.broker.hosts, "--config", str(config_file)]
        self.workers.append(WorkerProcess(config_file.with_suffix(".log"), options))
        return self.workers[-1]

    def server(self, name: str = "server") -> ServerProcess:
        return ServerProcess(self.folder / name, config=self.config, kafka=self.broker.hosts)

    def until(self, condition: Callable[[], object], what: str) -> None:
        """Wait, and meanwhile restart any worker that ends, as a supervisor would."""
        deadline = time.monotonic() + PATIENCE
        while not condition():
            if time.monotonic() > deadline:
                logs = "\n".join([*self.endings, *(w.output()[-2000:] for w in self.workers)])
                raise WardwatchError(f"waited in vain until {what}; the workers said:\n{logs}")
            for worker in self.workers:
                if worker.process.poll() is not None:
                    self.endings.append(worker.output().strip().rpartition("\n")[2])
                    worker.start()
            time.sleep(0.1)

    def balanced(self) -> None:
        """Wait until every worker has partitions, and every partition one worker."""

        def shared_out() -> bool:
            shares = [worker.partitions() for worker in self.workers]
            held = sorted(number for share in shares for number in share)
            return all(shares) and held == list(range(self.manifest.partitions))

        self.until(shared_out, "the partitions are shared out")

    def drained(self) -> None:
        """Wait until the output of all that is now in the input has been written."""
        ends = self._ends("messages")
        seen = max(0, self._ends("progress")[0] - 2 * len(ends))

        def passed() -> bool:
            nonlocal seen
            for record in self.records("progress", seen):
                progress, seen = msgspec.json.decode(record.value, type=Progress), record.offset + 1
                if progress.position >= ends.get(progress.partition, 0):
                    ends.pop(progress.partition, None)
            return not ends

        self.until(passed, "the input is drained")

    def records(self, topic: Topic, start: int = 0) -> list[Any]:
        async def gather() -> list[Any]:
            parts = (read(self.cluster, topic, number, start) for number in self._numbers(topic))
            return [record for part in parts async for batch in part for record in batch]

        return asyncio.run(patiently("read", gather))

    def published(self, topic: Topic) -> list[Any]:
        return [msgspec.json.decode(record.value, type=Published) for record in self.records(topic)]

    def saved_stays(self) -> list[bytes]:
        async def load() -> list[bytes]:
            changelog = Changelog(self.cluster, Writer(self.cluster))
            checkpoints = await asyncio.gather(*map(changelog.load, self._numbers("changelog")))
            return [stay for checkpoint in checkpoints for stay in checkpoint.stays]

        return asyncio.run(load())

    def write(self, *records: Outgoing) -> list[int]:
        async def write() -> list[int]:
            writer = Writer(self.cluster)
            try:
                return await patiently("write", lambda: writer.write(records))
            finally:
                await writer.close()

        return asyncio.run(write())

    def configure(self, topic: Topic, settings: dict[str, str]) -> None:
        with closing(KafkaAdminClient(**self.cluster.options)) as admin:
            admin.alter_configs([ConfigResource("topic", self.cluster.name(topic), settings)])

    def _numbers(self, topic: Topic) -> range:
        return range(self.manifest.partitions if topic in BY_STAY else 1)

    def _ends(self, topic: Topic) -> dict[int, int]:
        async def ask() -> dict[int, int]:
            places = [TopicPartition(self.cluster.name(topic), n) for n in self._numbers(topic)]
            async with consumer_of(self.cluster) as consumer:
                return {p.partition: end for p, end in (await consumer.end_offsets(places)).items()}

        return asyncio.run(patiently("read", ask))
