"""Whole commands, from a cold start."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from wardwatch.validation.bench import Measurement, data_folder
from wardwatch.validation.bench.histories import timed

STAYS = 16_000


def measure() -> Iterator[Measurement]:
    yield Measurement("wardwatch --help", min(timed("--help")[0] for _ in range(3)), "s", 0.3)
    if (data := data_folder()) is None:
        return
    with tempfile.TemporaryDirectory() as out:
        archive = str(data / "physionet2019.tar.xz")
        seconds, megabytes = timed("replay", archive, "--limit", str(STAYS), "--out", out)
        hours = pl.read_parquet(Path(out, "forecasts.parquet"), columns=["name"])
    rate = len(hours.filter(name="news2")) / seconds
    name = f"replay of {STAYS:,} stays of 2019"
    yield Measurement(name, rate, "patient-hours/s", at_least=15_000, goal=40_000)
    yield Measurement("its peak memory", megabytes, "MB")
