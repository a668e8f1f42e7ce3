"""Running the models over stays' hours: the open hour, the commit, and rewriting the last day."""

from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise

import numpy as np

from wardwatch.clinical.arrays import Floats, Ints
from wardwatch.models.forecaster import Attribution, Forecaster
from wardwatch.models.frame import NOTHING_CARRIED, Frame
from wardwatch.stream.monitor.readings import central_values
from wardwatch.stream.monitor.stays import (
    NO_REWIND,
    RING_HOURS,
    SNAPSHOT_EVERY,
    SNAPSHOTS,
    Stays,
)

EXPLAIN_HOURS = 6  # an explanation reaches back to the latest snapshot at least this old

# Called as hours close, with their stays, their hours from 1, and what each model was shown and
# remembers. Training sets are gathered this way.
Observer = Callable[[list[str], Ints, Frame, list[Floats]], None]


def first_memory(forecasters: Sequence[Forecaster]) -> Floats:
    """A stay's memory is what its frames carry, then each model's own."""
    return np.concatenate([NOTHING_CARRIED, *(f.first_memory for f in forecasters)])


class Forecasting:
    def __init__(
        self, stays: Stays, forecasters: Sequence[Forecaster], observer: Observer | None
    ) -> None:
        self._stays = stays
        self._forecasters = forecasters
        self._observer = observer
        ends = accumulate((len(f.first_memory) for f in forecasters), initial=len(NOTHING_CARRIED))
        self._parts = [slice(start, end) for start, end in pairwise(ends)]
        self._failed: set[str] = set()  # in the refresh under way
        self.faults: set[str] = set()

    def refresh(self, rows: Ints) -> None:
        """Forecast from the open hour, without committing it, wherever the inputs have changed."""
        stays = self._stays
        rows = rows[stays.dirty[rows]]
        if not rows.size:
            return
        self._failed.clear()
        self._roll_forward(rows[stays.rewind[rows] != NO_REWIND])
        hours = stays.hour[rows]
        frame, memory = self._step(rows, hours, stays.memory[rows])
        stays.pending[rows], stays.dirty[rows], stays.forecast_hour[rows] = memory, False, hours
        for number, (forecaster, part) in enumerate(self._models()):
            try:
                output = forecaster.predict(frame, memory[:, part])
                stays.log_odds[rows, number] = forecaster.calibration.log_odds(output, hours + 1)
                if (estimates := forecaster.estimates(memory[:, part])) is not None:
                    stays.estimates[rows] = estimates
            except Exception as error:
                self._note(forecaster, error)
            if forecaster.name in self._failed:
                stays.log_odds[rows, number] = np.nan

    def commit(self, rows: Ints) -> None:
        """Close the open hour, which `refresh` has seen, and open the next."""
        stays, memory = self._stays, self._stays.pending[rows]
        if self._observer:
            frame = self._frame(rows, stays.hour[rows], stays.memory[rows])
            names = [stays.name(row) for row in rows.tolist()]
            self._observer(names, stays.hour[rows] + 1, frame, [memory[:, p] for p in self._parts])
        stays.hour[rows] += 1
        hours = stays.hour[rows]
        self._keep(rows, hours, memory)
        stays.totals[rows, hours % RING_HOURS] = stays.counts[rows, hours % RING_HOURS] = 0
        stays.dirty[rows] = True

    def attribute(self, rows: Ints, number: int) -> list[Attribution | None]:
        """One forecast's attribution for each row, over the hours that gave its present value."""
        stays, forecaster = self._stays, self._forecasters[number]
        ends = stays.forecast_hour[rows]
        starts = np.maximum(ends - EXPLAIN_HOURS, 0) // SNAPSHOT_EVERY * SNAPSHOT_EVERY
        results: list[Attribution | None] = [None] * len(rows)
        for length in np.unique(ends - starts):
            group = np.flatnonzero(ends - starts == length)
            memory = stays.snapshots[rows[group], starts[group] // SNAPSHOT_EVERY % SNAPSHOTS]
            frames = [self._frame(rows[group], starts[group], memory)]
            for hour in range(1, length + 1):
                frames.append(self._frame(rows[group], starts[group] + hour, frames[-1].carried()))
            try:
                shared = forecaster.attribute(frames, memory[:, self._parts[number]])
            except Exception as error:
                self._note(forecaster, error)
                continue
            for place, weights, baseline in zip(
                group, shared.weights, shared.baseline, strict=True
            ):
                results[place] = Attribution(shared.inputs, weights, baseline)
        return results

    def _roll_forward(self, rows: Ints) -> None:
        """Step again from the snapshot before the earliest hour that changed."""
        stays = self._stays
        if not rows.size:
            return
        hours = stays.rewind[rows] // SNAPSHOT_EVERY * SNAPSHOT_EVERY
        stays.memory[rows] = stays.snapshots[rows, hours // SNAPSHOT_EVERY % SNAPSHOTS]
        stays.rewind[rows] = NO_REWIND
        while (behind := hours < stays.hour[rows]).any():
            rows, hours = rows[behind], hours[behind]
            _, memory = self._step(rows, hours, stays.memory[rows])
            hours = hours + 1
            self._keep(rows, hours, memory)

    def _keep(self, rows: Ints, hours: Ints, memory: Floats) -> None:
        """Store the memory from before these hours."""
        self._stays.memory[rows] = memory
        due = hours % SNAPSHOT_EVERY == 0
        self._stays.snapshots[rows[due], hours[due] // SNAPSHOT_EVERY % SNAPSHOTS] = memory[due]

    def _step(self, rows: Ints, hours: Ints, memory: Floats) -> tuple[Frame, Floats]:
        frame = self._frame(rows, hours, memory)
        memory[:, : len(NOTHING_CARRIED)] = frame.carried()
        for forecaster, part in self._models():
            try:
                memory[:, part] = forecaster.remember(frame, memory[:, part])
            except Exception as error:
                memory[:, part] = forecaster.first_memory
                self._note(forecaster, error)
        return frame, memory

    def _frame(self, rows: Ints, hours: Ints, memory: Floats) -> Frame:
        values = central_values(self._stays, rows, hours).astype(np.float32)
        return Frame.following(memory[:, : len(NOTHING_CARRIED)], values, self._stays.patient[rows])

    def _models(self) -> "zip[tuple[Forecaster, slice]]":
        return zip(self._forecasters, self._parts, strict=True)

    def _note(self, forecaster: Forecaster, error: Exception) -> None:
        self._failed.add(forecaster.name)
        # Scores and limits must outlive a broken model. The error's text may hold patient data.
        self.faults.add(f"{forecaster.name} failed with {type(error).__name__}")
