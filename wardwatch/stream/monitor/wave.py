"""The messages in hand during a round, no two for the same stay."""

from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from wardwatch.clinical.arrays import Bools, Floats, Ints
from wardwatch.clinical.messages import Observe
from wardwatch.stream.records import Entry


class Wave(NamedTuple):
    entries: list[Entry]
    rows: Ints
    times: Floats  # when each happened
    nows: Floats  # and when its stay learnt of it
    observing: Bools
    applied: Bools  # it is in the stay's state, and awaits a forecast and the alert rules
    informed: Bools  # applying it may have given the models something new

    @classmethod
    def of(cls, entries: list[Entry], rows: Ints, times: Floats, nows: Floats) -> "Wave":
        observing = np.array([type(entry.message) is Observe for entry in entries], bool)
        return cls(entries, rows, times, nows, observing, *np.zeros((2, len(rows)), bool))

    @classmethod
    def empty(cls) -> "Wave":
        return cls.of([], np.zeros(0, int), np.zeros(0), np.zeros(0))

    def joined(self, other: "Wave") -> "Wave":
        if not self.entries:
            return other
        arrays: list[Any] = [np.concatenate(pair) for pair in zip(self[1:], other[1:], strict=True)]
        return Wave(self.entries + other.entries, *arrays)

    def where(self, keep: Bools) -> "Wave":
        arrays: list[Any] = [array[keep] for array in self[1:]]
        return Wave(list(compress(self.entries, keep.tolist())), *arrays)
