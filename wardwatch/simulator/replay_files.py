"""A replay of any size into Parquet files: lot by lot, in bounded memory, on every core."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from functools import cache
from itertools import chain, islice
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec
import polars as pl

from wardwatch.clinical.intake import salvage
from wardwatch.models.catalogue import load_forecasters
from wardwatch.simulator.history import History
from wardwatch.simulator.replay import once_each, replay
from wardwatch.simulator.summary import Summary
from wardwatch.stream.monitor import Monitor
from wardwatch.stream.rules import Rulebook

TABLES = ("forecasts", "alerts", "rejected")
LOT_STAYS, LOT_MESSAGES = 2048, 500_000
LONG_STAY = 64  # messages
MOST_WORKERS = 4  # one reader keeps about this many busy


class Setup(msgspec.Struct):
    """What another process needs to make the same monitor."""

    models: Path | None = None
    profile: str = "default"
    rulebook: Rulebook = msgspec.field(default_factory=Rulebook)
    reasons: bool = False


_forecasters = cache(load_forecasters)


def replay_to_parquet(
    histories: Iterable[History],
    setup: Setup,
    out: Path,
    on_progress: Callable[[Summary], None] = lambda summary: None,
) -> Summary:
    """Each stay's rows are together and in order. The files appear only once they are whole."""
    _forecasters(setup.models, setup.profile)  # a bad profile should not wait for the reader
    out.mkdir(mode=0o700, parents=True, exist_ok=True)
    total = Summary()
    with TemporaryDirectory(dir=out, prefix=".parts-") as folder:
        scratch = Path(folder)
        for summary in _replay_lots(_lots(once_each(histories)), setup, scratch, on_progress):
            total.add(summary)
            on_progress(total)
        for table in TABLES:
            pl.scan_parquet(sorted(scratch.glob(f"*.{table}"))).sink_parquet(scratch / table)
        for table in TABLES:
            (scratch / table).replace(out / f"{table}.parquet")
    return total


def _lots(histories: Iterable[History]) -> Iterator[list[History]]:
    """Long stays go apart: a lot takes as many steps as its longest, however few are left."""
    lots: tuple[list[History], list[History]] = [], []
    sizes = [0, 0]
    for history in histories:
        long = len(history.messages) > LONG_STAY
        lots[long].append(history)
        sizes[long] += len(history.messages)
        if len(lots[long]) >= LOT_STAYS or sizes[long] >= LOT_MESSAGES:
            yield lots[long].copy()
            lots[long].clear()
            sizes[long] = 0
    yield lots[0] + lots[1]


def _replay_lots(
    lots: Iterator[list[History]],
    setup: Setup,
    scratch: Path,
    on_progress: Callable[[Summary], None],
) -> Iterator[Summary]:
    first = list(islice(lots, 2))
    if len(first) == 1:  # not worth starting processes for
        yield _replay_lot(first[0], setup, scratch / "0", on_progress)
        return
    workers = min(MOST_WORKERS, os.cpu_count() or 1)
    running: deque[Future[Summary]] = deque()
    with ProcessPoolExecutor(workers, get_context("spawn")) as pool:
        for number, lot in enumerate(chain(iter(first), lots)):
            packed = msgspec.msgpack.encode(lot)  # ten times quicker than pickle
            running.append(pool.submit(_replay_packed, packed, setup, scratch / f"{number:08}"))
            lot.clear()
            if len(running) > workers + 1:
                yield running.popleft().result()
        yield from (future.result() for future in running)


def _replay_packed(packed: bytes, setup: Setup, part: Path) -> Summary:
    try:
        lot = msgspec.msgpack.decode(packed, type=list[History])
    except msgspec.ValidationError:
        lot = [_salvaged(fields) for fields in msgspec.msgpack.decode(packed)]
    return _replay_lot(lot, setup, part, lambda summary: None)


def _salvaged(fields: dict[str, Any]) -> History:
    """A stay of which a reader has made something beyond the limits of a message."""
    history = msgspec.convert(fields | {"messages": []}, History)
    messages = (salvage(message, history.rejected) for message in fields["messages"])
    history.messages = [message for message in messages if message is not None]
    return history


def _replay_lot(
    lot: list[History], setup: Setup, part: Path, on_progress: Callable[[Summary], None]
) -> Summary:
    forecasters = _forecasters(setup.models, setup.profile)
    replayed = replay(lot, Monitor(forecasters, setup.rulebook, reasons=setup.reasons), on_progress)
    for table in TABLES:
        getattr(replayed, table).write_parquet(part.with_suffix(f".{table}"), compression="lz4")
    return replayed.summary
