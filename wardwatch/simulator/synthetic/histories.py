"""Whole synthetic stays with their outcomes, shaped as a data set's reader gives them."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from random import Random

from wardwatch.simulator.history import History, Outcome
from wardwatch.simulator.synthetic.charting import chart
from wardwatch.simulator.synthetic.courses import COURSES, draw_course
from wardwatch.simulator.synthetic.patient import HOUR, Patient

_START = datetime(2027, 1, 1, tzinfo=UTC)


def synthetic_history(
    course: str,
    seed: int = 0,
    *,
    hours: float = 48,
    onset: float | None = None,
    every: float = 900,
    stay: str | None = None,
    ward: str = "Ward A",
    start: datetime = _START,
) -> History:
    """One stay. Its course begins `onset` hours in; its monitor reports each `every` seconds."""
    if onset is None:
        onset = hours * Random(f"{seed} onset").uniform(0.2, 0.5)
    patient = Patient(
        stay=stay or f"synthetic-{course}-{seed}",
        label=f"Synthetic {seed:02}",
        ward=ward,
        bed=str(seed),
        course=course,
        admitted=start,
        onset=start + onset * HOUR,
        discharged=start + hours * HOUR,
        seed=str(seed),
    )
    # Sepsis is dated from organ dysfunction, which is when the course is at its worst.
    worst = patient.onset + COURSES[course].worsening * HOUR
    septic = course == "sepsis" and worst < patient.discharged
    outcomes = [
        Outcome(patient.stay, "sepsis", float(septic), worst if septic else None),
        Outcome(patient.stay, "hospital_death", 0.0),
    ]
    return History(patient.stay, list(chart(patient, timedelta(seconds=every), start)), outcomes)


def synthetic_histories(
    count: int, seed: int = 0, *, hours: float = 48, every: float = 900
) -> Iterator[History]:
    """A mix of courses, most of them stable."""
    chance = Random(seed)
    for number in range(seed * 1_000_000, seed * 1_000_000 + count):
        yield synthetic_history(draw_course(chance), number, hours=hours, every=every)
