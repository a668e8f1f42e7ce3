"""Training sets, gathered by the monitor itself, so that models learn from what they are served."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from wardwatch.clinical.arrays import Bools, Floats, Ints
from wardwatch.clinical.messages import Admit
from wardwatch.models.forecaster import Attribution, Forecaster
from wardwatch.models.frame import Frame
from wardwatch.models.profile import Calibration
from wardwatch.simulator.history import History, Outcome
from wardwatch.simulator.replay import steps
from wardwatch.stream.monitor import Monitor
from wardwatch.stream.records import Entry
from wardwatch.stream.rules import KINDS, Rulebook

OfHour = Callable[[Frame, Floats], Floats]


@dataclass(frozen=True)
class Stay:
    name: str
    admit: Admit
    outcomes: list[Outcome]

    def hour_of(self, outcome: str) -> float:
        """Hours from the admission to when it happened, or NaN if it did not."""
        times = [o.time for o in self.outcomes if o.name == outcome and o.value and o.time]
        return (min(times) - self.admit.time).total_seconds() / 3600 if times else np.nan


@dataclass(frozen=True)
class Hours:
    """One row per closed hour, by stay and then by hour."""

    stays: list[Stay]
    stay: Ints  # a place in `stays`
    hour: Ints  # from 1
    features: Floats

    @cached_property
    def spans(self) -> list[slice]:
        """Each stay's rows."""
        edges = [0, *(np.flatnonzero(np.diff(self.stay)) + 1).tolist(), len(self.stay)]
        return [slice(start, end) for start, end in pairwise(edges) if end]

    def where(self, keep: Bools) -> "Hours":
        return Hours(self.stays, self.stay[keep], self.hour[keep], self.features[keep])

    def hours_after(self, outcome: str) -> Floats:
        return np.asarray(self.hour - np.array([s.hour_of(outcome) for s in self.stays])[self.stay])

    def padded(self, hours: int) -> Floats:
        """[stays, hours, features] of each stay's first rows, then NaN."""
        cube = np.full((len(self.spans), hours, self.features.shape[1]), np.nan, np.float32)
        for stay, span in zip(cube, self.spans, strict=True):
            stay[: span.stop - span.start] = self.features[span][:hours]
        return cube


class _Untrained(Forecaster):
    """Keeps a forecast's memory while there is no model yet."""

    name = title = version = "untrained"
    needs, needs_at_least = ("heart_rate",), 0
    calibration = Calibration(model=version, slope=1, intercept=0, watch=0.5, alert=0.5, urgent=0.5)

    def __init__(self, first_memory: Floats, remember: OfHour) -> None:
        self.first_memory, self._remember = first_memory, remember

    def remember(self, frame: Frame, memory: Floats) -> Floats:
        return self._remember(frame, memory)

    def predict(self, frame: Frame, memory: Floats) -> Floats:
        return np.full(len(memory), np.nan)

    def attribute(self, frames: Sequence[Frame], memory: Floats) -> Attribution:
        raise NotImplementedError("a forecast of NaN is never explained")


def gather(
    histories: Iterable[History],
    features: OfHour,
    first_memory: Floats | None = None,
    remember: OfHour = lambda frame, memory: memory,
    trigger: str | None = None,
) -> Hours:
    """Replay the histories, and keep `features` of each hour as it closes.

    With a `trigger`, the frames have `at_trigger`.
    """
    stays: list[Stay] = []
    places: dict[str, int] = {}
    blocks: list[tuple[Ints, Ints, Floats]] = []

    def note(history: History, entries: list[Entry]) -> None:
        if entries and isinstance(admit := entries[0].message, Admit):
            places[history.stay] = len(stays)
            stays.append(Stay(history.stay, admit, history.outcomes))

    def keep(names: list[str], hours: Ints, frame: Frame, memories: list[Floats]) -> None:
        rows = features(frame, memories[0]).astype(np.float32)
        blocks.append((np.array([places[name] for name in names]), hours, rows))

    untrained = _Untrained(
        np.zeros(0, np.float32) if first_memory is None else first_memory, remember
    )
    untrained.trigger = trigger
    monitor = Monitor([untrained], Rulebook(rules={"off": list(KINDS)}), observer=keep)
    for _ in steps(histories, monitor, note):
        pass
    if not blocks:
        return Hours(stays, np.zeros(0, int), np.zeros(0, int), np.zeros((0, 0)))
    stay, hour, rows = (np.concatenate(parts) for parts in zip(*blocks, strict=True))
    blocks.clear()
    order = np.lexsort((hour, stay))
    return Hours(stays, stay[order], hour[order], rows[order])
