"""One message to a server that has nothing else to do, as far as the display."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import closing

import uvloop

from wardwatch.validation.bench import Measurement
from wardwatch.validation.bench.load import Display, Feed, milliseconds, report, ward_server
from wardwatch.validation.process import ServerProcess

BEDS = 20


def measure() -> Iterator[Measurement]:
    with ward_server(BEDS) as server:
        delays = uvloop.run(_drive(server))
    yield Measurement("one message to display, p50", milliseconds(delays, 50), "ms", 10, goal=3)
    yield Measurement("one message to display, p99", milliseconds(delays, 99), "ms")


async def _drive(server: ServerProcess) -> list[float]:
    display = Display()
    with closing(Feed(server)) as feed:
        async with display.watching(server):
            for n in range(300):
                due = time.time()
                await feed.post([report(n % BEDS, n // BEDS, due)], due)
                await asyncio.sleep(0.02)
    return display.delays
