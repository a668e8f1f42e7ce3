"""A simulated month through the server: memory as it goes on, and the patient page at its end."""

import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from wardwatch.clinical.messages import Admit
from wardwatch.validation.bench import Measurement
from wardwatch.validation.bench.load import milliseconds, report, send_all
from wardwatch.validation.process import ServerProcess

BEDS = 100
START = datetime(2020, 1, 1, tzinfo=UTC)


def measure() -> Iterator[Measurement]:
    with TemporaryDirectory() as folder, ServerProcess(Path(folder)) as server:
        stays = [f"bed-{bed}" for bed in range(BEDS)]
        send_all(server, [Admit(stay=s, time=START, age=65, simulated=True) for s in stays])
        memory = []
        for day in range(30):
            hours = range(24 * day + 1, 24 * day + 25)
            start = START.timestamp()
            send_all(server, [report(b, h, start + 3600 * h) for h in hours for b in range(BEDS)])
            memory.append(psutil.Process(server.pid).memory_info().rss / 1e6)
        growth = 100 * (memory[29] / memory[2] - 1)
        yield Measurement(f"memory on day 30 over day 3, {BEDS} beds", growth, "%", at_most=5)
        client = server.client("clinician")
        for name, route in (("patient page", "stays"), ("explanation", "explanations")):
            delays = []
            for stay in stays[:30]:
                began = time.perf_counter()
                client.get(f"/v1/{route}/{stay}").raise_for_status()
                delays.append(time.perf_counter() - began)
            yield Measurement(f"{name} of a 30-day stay, p50", milliseconds(delays, 50), "ms")
