"""Wards whose beds are refilled for ever."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import count
from random import Random

from wardwatch.clinical.messages import Message
from wardwatch.simulator.history import released
from wardwatch.simulator.synthetic.charting import CHARTED_EVERY, LACTATE_DELAY, chart
from wardwatch.simulator.synthetic.courses import COURSES, draw_course
from wardwatch.simulator.synthetic.patient import HOUR, Patient

_MINUTE = timedelta(minutes=1)
# The first patients by bed, with their onsets relative to the start, so that there is soon
# something to see: a high lactate comes back after 2 minutes, a lead is about to fall off, a bleed
# is beginning.
_OPENING = {
    1: ("sepsis", 2 * _MINUTE - LACTATE_DELAY - COURSES["sepsis"].worsening * HOUR),
    3: ("pneumonia", -14 * HOUR),
    4: ("lead_off", 3 * _MINUTE),
    6: ("haemorrhage", -40 * _MINUTE),
    9: ("sepsis", -4 * HOUR),
}
_OPENING_BEDS = 12


@dataclass(frozen=True)
class SyntheticWard:
    """`wards` wards of `beds` beds, full at `start` and with about `history_hours` behind them."""

    start: datetime
    beds: int = 12
    wards: int = 1
    seed: int = 0
    every: float = 30  # seconds between a monitor's reports; the history has one each 15 minutes
    history_hours: float = 18

    def messages(self) -> Iterator[Message]:
        """Clean messages in order of release, without end."""
        return heapq.merge(*map(self._bed, range(self.beds * self.wards)), key=released)

    def _bed(self, place: int) -> Iterator[Message]:
        for patient in self._patients(place):
            yield from chart(patient, timedelta(seconds=self.every), self.start - CHARTED_EVERY)

    def _patients(self, place: int) -> Iterator[Patient]:
        chance = Random(f"{self.seed} bed {place}")
        ward, bed = divmod(place, self.beds)
        admitted = self.start - _whole(self.history_hours * chance.uniform(0.9, 1.3))
        for turn in count():
            course = draw_course(chance)
            onset = admitted + _whole(chance.uniform(4, 40))
            if turn == 0 and place < _OPENING_BEDS:
                course, offset = _OPENING.get(place, ("stable", timedelta()))
                onset = self.start + offset
            recovered = onset + _whole(COURSES[course].duration)
            discharged = max(recovered, self.start) + _whole(chance.uniform(1, 24))
            number = turn * self.beds * self.wards + place + 1
            yield Patient(
                # A later run must not collide with stays that a server already holds.
                stay=f"synthetic-{self.start:%y%m%d%H%M%S}-{self.seed}-{number}",
                label=f"Synthetic {number:02}",
                ward=f"Ward {chr(ord('A') + ward) if self.wards <= 26 else ward + 1}",
                bed=str(bed + 1),
                course=course,
                admitted=admitted,
                onset=onset,
                discharged=discharged,
                seed=f"{self.seed} patient {number}",
            )
            admitted = discharged + _whole(chance.uniform(0.2, 1))


def _whole(hours: float) -> timedelta:
    return timedelta(seconds=round(hours * 3600))
