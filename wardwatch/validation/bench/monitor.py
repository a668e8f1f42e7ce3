"""The monitor alone on one core, beside the usual way of doing its job."""

import time
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np

from wardwatch.clinical.concepts import HOURLY, VITALS
from wardwatch.models.catalogue import load_forecasters
from wardwatch.models.forecaster import Forecaster
from wardwatch.models.frame import PATIENT, Frame
from wardwatch.stream.monitor import Monitor
from wardwatch.stream.records import Entry
from wardwatch.validation.bench import Measurement
from wardwatch.validation.bench.load import admissions, courses, report

BEDS, SECONDS, USUAL_MESSAGES = 500, 180, 100


def measure() -> Iterator[Measurement]:
    forecasters = load_forecasters()
    monitor, start = Monitor(forecasters), datetime.now(UTC).timestamp()
    monitor.step([Entry(message, start) for message in admissions(BEDS)])
    costs = []
    for second in range(SECONDS):
        now = start + second
        batch = [Entry(report(bed, second, now), now) for bed in range(BEDS)]
        began = time.process_time()
        monitor.step(batch)
        costs.append(1e6 * (time.process_time() - began) / BEDS)
    usual = _usual_cost(forecasters)
    yield Measurement("state per stay", monitor.bytes_per_stay / 1000, "KB", at_most=64)
    yield Measurement("the usual way, per message", usual, "µs")
    # As an hour fills, fewer readings move its rounded means, and the models are called less.
    for name, seconds in (("first 20 s", costs[:20]), ("third minute", costs[-60:])):
        cost = float(np.mean(seconds))
        yield Measurement(f"the monitor, per message, {name} of a feed", cost, "µs")
        yield Measurement(f"times quicker, {name}", usual / cost, "×", at_least=100, goal=300)


def _usual_cost(forecasters: Sequence[Forecaster]) -> float:
    import pandas as pd

    course = courses()[0][0]
    hours = [{v.code: v.value for v in course.vitals[h % len(course.vitals)]} for h in range(48)]
    hours[24] |= {value.code: value.value for value in course.first_day}
    began = time.process_time()
    for _ in range(USUAL_MESSAGES):
        _usual_way(pd.DataFrame(hours, columns=HOURLY, dtype=np.float32), forecasters)
    return 1e6 * (time.process_time() - began) / USUAL_MESSAGES


def _usual_way(table: Any, forecasters: Sequence[Forecaster]) -> None:
    """Rebuild features from 48 hourly rows, and call each rolling model once.

    This flatters it: a recurrent model without state would need all 48 steps, not one.
    """
    last = table.ffill()
    hours_since = table.isna()[::-1].cumprod().sum()
    previous = last.shift().where(table.notna()).ffill()
    vitals = last[list(VITALS)]
    for window in (vitals.tail(6), vitals.tail(24)):
        window.agg(["min", "max", "mean", "std"])
    for series in (vitals, table.notna()):
        series.ewm(alpha=0.25).mean()
        series.ewm(alpha=0.04).mean()
    rows = (table.iloc[-1], last.iloc[-1], hours_since, previous.iloc[-1], [65] * len(PATIENT))
    frame = Frame(*(np.array(row, np.float32)[None] for row in rows))
    for forecaster in forecasters:
        if not forecaster.trigger:
            forecaster.predict(frame, forecaster.remember(frame, forecaster.first_memory[None]))
