"""Changing the models under open stays. Each model keeps what it remembers, by its version."""

from collections.abc import Sequence

import numpy as np

from wardwatch.clinical.arrays import Ints
from wardwatch.models.forecaster import Forecaster
from wardwatch.stream.monitor.checkpoints import BY_MODEL, carry_over
from wardwatch.stream.monitor.forecasting import first_memory
from wardwatch.stream.monitor.stays import Stays


def memory_sizes(forecasters: Sequence[Forecaster]) -> dict[str, int]:
    return {forecaster.version: len(forecaster.first_memory) for forecaster in forecasters}


def swap(stays: Stays, old: Sequence[Forecaster], new: Sequence[Forecaster]) -> None:
    blank = Stays(first_memory(new), len(new))
    for name in (*BY_MODEL, "pending"):
        array = getattr(blank, name).repeat(len(stays.clock), axis=0)
        carry_over(name, getattr(stays, name), memory_sizes(old), array, memory_sizes(new))
        setattr(stays, name, array)
    rows = np.array(list(stays.patients), int)
    before = {forecaster.version: forecaster.calibration for forecaster in old}
    for number, forecaster in enumerate(new):
        # A forecast that stands is never made again, so it is put on the new scale here.
        if (
            was := before.get(forecaster.version, forecaster.calibration)
        ) != forecaster.calibration:
            hours = stays.forecast_hour[rows] + 1
            outputs = (stays.log_odds[rows, number] - was.log_odds(0.0 * hours, hours)) / was.slope
            stays.log_odds[rows, number] = forecaster.calibration.log_odds(outputs, hours)
    stays.notable[rows], stays.due[rows] = True, stays.clock[rows]


def relearn(stays: Stays, rows: Ints) -> None:
    """Have the models go through the ring of hours again, at the next message or tick."""
    stays.rewind[rows], stays.dirty[rows] = stays.oldest_hour(rows), True
    stays.due[rows] = stays.clock[rows]
