"""Beds that report at a fixed rate, whatever the server does, and displays that time the result.

A message's `time` is the moment it was due, so a late sender and a slow server both count.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import numpy as np
from msgspec import Raw, Struct
from websockets.asyncio.client import connect

from wardwatch.clinical.intake import clean
from wardwatch.clinical.messages import Admit, Message, Observe, Value
from wardwatch.errors import WardwatchError
from wardwatch.simulator import physionet2019
from wardwatch.simulator.synthetic import synthetic_histories
from wardwatch.stream.tasks import beside
from wardwatch.validation.bench import Measurement, data_folder
from wardwatch.validation.process import ServerProcess

FIVE = ("heart_rate", "resp_rate", "spo2", "sbp", "map")
BEDS_PER_WARD = 20
PER_REQUEST = 100


class Course(Struct):
    """One stay's values: all that its first day held, and the five vitals as they went on."""

    first_day: list[Value]
    vitals: list[list[Value]]


@cache
def courses() -> tuple[list[Course], bool]:
    """Some stays, and whether they are real: the 2019 challenge's if WARDWATCH_DATA has them."""
    archive = (data_folder() or Path()) / "physionet2019.tar.xz"
    real = archive.exists()
    found = []
    for history in islice(physionet2019.read(archive), 500) if real else synthetic_histories(40):
        latest: dict[str, Value] = {}
        course = Course([], [])
        for message in (clean(message, []) for message in history.messages):
            if isinstance(message, Observe):
                latest |= {value.code: value for value in message.values}
                if len(course.vitals) < 24:
                    course.first_day = list(latest.values())
                if all(code in latest for code in FIVE):
                    course.vitals.append([latest[code] for code in FIVE])
        if course.vitals:
            found.append(course)
    return found, real


def source() -> Measurement:
    found, real = courses()
    return Measurement(
        f"values from {'real' if real else 'synthetic'} histories", len(found), "stays"
    )


def report(bed: int, turn: int, due: float) -> Observe:
    found, _ = courses()
    vitals = found[bed % len(found)].vitals
    values = vitals[(turn + bed // len(found)) % len(vitals)]
    return Observe(stay=f"bed-{bed}", time=datetime.fromtimestamp(due, UTC), values=values)


def admissions(beds: int) -> Iterator[Message]:
    """Stays whose hours close at different moments, each with its laboratory results."""
    now, (found, _) = datetime.now(UTC), courses()
    for bed in range(beds):
        stay, ward = f"bed-{bed}", f"W{bed // BEDS_PER_WARD}"
        admitted = now - timedelta(hours=12 + bed / beds)
        yield Admit(stay=stay, time=admitted, ward=ward, bed=str(bed), age=65, sex="F")
        values = found[bed % len(found)].first_day
        yield Observe(stay=stay, time=now - timedelta(hours=1), values=values)


@contextmanager
def ward_server(beds: int) -> Iterator[ServerProcess]:
    with TemporaryDirectory() as folder, ServerProcess(Path(folder)) as server:
        send_all(server, list(admissions(beds)))
        yield server


def send_all(server: ServerProcess, messages: Sequence[Message]) -> None:
    client = server.client("ingest")
    for start in range(0, len(messages), 2000):
        body = msgspec.json.encode(messages[start : start + 2000])
        client.post("/v1/events", content=body).raise_for_status()


class Feed:
    """Posts over as many kept-alive connections as it takes, for far less CPU than httpx."""

    def __init__(self, server: ServerProcess) -> None:
        self.delays: list[float] = []  # from due to 202
        self.refused = 0
        self._port = server.port
        self._head = (
            f"POST /v1/events HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n"
            f"authorization: Bearer {server.token('ingest')}\r\ncontent-length: %d\r\n\r\n%b"
        ).encode()
        self._idle: list[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = []
        self._room = asyncio.Semaphore(500)

    async def post(self, messages: Sequence[Message], due: float) -> None:
        async with self._room:
            line = (
                self._idle.pop()
                if self._idle
                else await asyncio.open_connection("127.0.0.1", self._port)
            )
            body = msgspec.json.encode(messages)
            line[1].write(self._head % (len(body), body))
            head = await line[0].readuntil(b"\r\n\r\n")
            await line[0].readexactly(int(head.partition(b"content-length:")[2].split()[0]))
            self._idle.append(line)
        if head.startswith(b"HTTP/1.1 202"):
            self.delays.append(time.time() - due)
        elif head.startswith(b"HTTP/1.1 429"):
            self.refused += 1
        else:
            raise WardwatchError(f"the server answered {head[9:12].decode()}")

    async def run(
        self,
        beds: int,
        seconds: float,
        per_request: int = PER_REQUEST,
        make: Callable[[int, int, float], Message] = report,
    ) -> None:
        """Have every bed report once a second."""
        start = time.time()
        async with asyncio.TaskGroup() as posts:
            for sent in range(0, int(beds * seconds), per_request):
                due = start + sent / beds
                while (early := due - time.time()) > 0:
                    await asyncio.sleep(early + 0.0005)  # timers round to the nearest millisecond
                batch = [make(n % beds, n // beds, due) for n in range(sent, sent + per_request)]
                posts.create_task(self.post(batch, due))

    def close(self) -> None:
        while self._idle:
            self._idle.pop()[1].close()


class _Readings(Struct):
    heart_rate: tuple[float, float, str | None] | None = None


class _Bed(Struct):
    readings: _Readings


class SeenAlert(Struct):
    stay: str
    kind: str
    change: str


class _Frame(Struct):
    type: str
    beds: Raw = Raw(b"[]")
    alerts: list[SeenAlert] = []


class Display:
    """Notes how long after it was due each change arrives."""

    def __init__(self, time_beds: bool = True) -> None:
        self.delays: list[float] = []
        self.alerts: list[tuple[SeenAlert, float]] = []
        self._time_beds, self._since = time_beds, time.time()

    @asynccontextmanager
    async def watching(self, server: ServerProcess, query: str = "") -> AsyncIterator[None]:
        headers = {"Authorization": f"Bearer {server.token('clinician')}"}
        url = f"ws://127.0.0.1:{server.port}/v1/ws?{query}"
        async with connect(url, additional_headers=headers, max_size=None, proxy=None) as socket:

            async def read() -> None:
                while True:
                    self._note(await socket.recv(decode=False))

            await socket.recv()
            async with beside(read()):
                yield

    def _note(self, text: bytes) -> None:
        arrived, frame = time.time(), msgspec.json.decode(text, type=_Frame)
        self.alerts += [(alert, arrived) for alert in frame.alerts if frame.type != "snapshot"]
        for bed in msgspec.json.decode(frame.beds, type=list[_Bed]) if self._time_beds else ():
            if bed.readings.heart_rate and bed.readings.heart_rate[1] >= self._since:
                self.delays.append(arrived - bed.readings.heart_rate[1])


def milliseconds(delays: Sequence[float], percentile: float) -> float:
    if not delays:
        raise WardwatchError("nothing arrived to be timed")
    return 1000 * float(np.percentile(delays, percentile))
