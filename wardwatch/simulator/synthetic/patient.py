"""One synthetic patient's body: the same however often it is measured."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta
from random import Random
from typing import NamedTuple

from wardwatch.clinical.concepts import CONCEPTS
from wardwatch.clinical.messages import Value
from wardwatch.errors import WardwatchError
from wardwatch.simulator.synthetic.courses import COURSES

HOUR = timedelta(hours=1)
_RHYTHMS = (24, 5.3, 1.7)  # periods in hours: the day, and two that never line up with it


class Usual(NamedTuple):
    mean: float
    spread: float  # between patients, either way
    wander: float  # of each slow rhythm
    noise: float  # standard deviation of one measurement


_USUAL = {
    "heart_rate": Usual(77, 12, 2, 1.2),
    "resp_rate": Usual(15.5, 1.5, 0.6, 0.5),
    "spo2": Usual(97.4, 1.2, 0.3, 0.3),
    "temperature": Usual(36.8, 0.2, 0.1, 0.04),
    "sbp": Usual(127, 10, 2, 1.8),
    "dbp": Usual(72, 5, 1.5, 1.4),
    "o2_flow": Usual(0, 0, 0, 0),
    "gcs": Usual(15, 0, 0, 0),
    "wbc": Usual(7.5, 2, 0.2, 0.2),
    "haemoglobin": Usual(13, 1.2, 0.1, 0.1),
    "platelets": Usual(240, 50, 4, 5),
    "sodium": Usual(139, 2, 0.4, 0.6),
    "potassium": Usual(4.1, 0.3, 0.05, 0.08),
    "bicarbonate": Usual(25, 1.5, 0.3, 0.4),
    "bun": Usual(14, 4, 0.4, 0.4),
    "creatinine": Usual(0.85, 0.15, 0.02, 0.02),
    "glucose": Usual(108, 12, 5, 4),
    "bilirubin": Usual(0.6, 0.2, 0.02, 0.03),
    "crp": Usual(7, 3, 0.5, 0.4),
    "lactate": Usual(1.1, 0.2, 0.04, 0.04),
    "ph": Usual(7.4, 0.02, 0.003, 0.005),
    "paco2": Usual(40, 2, 0.4, 0.6),
}


@dataclass(kw_only=True)
class Patient:
    stay: str
    label: str
    ward: str
    bed: str
    course: str
    admitted: datetime
    onset: datetime
    discharged: datetime
    seed: str

    def __post_init__(self) -> None:
        if self.course not in COURSES:
            raise WardwatchError(f"no course {self.course!r}; choose from {', '.join(COURSES)}")
        chance = Random(self.seed)
        self.age = chance.randint(34, 88)
        self.female = chance.random() < 0.5
        self._own = {c: u.mean + chance.uniform(-u.spread, u.spread) for c, u in _USUAL.items()}
        self._phases = {code: chance.uniform(0, 1000) for code in _USUAL}

    def measure(self, codes: tuple[str, ...], time: datetime, chance: Random) -> list[Value]:
        course = COURSES[self.course]
        severity = course.severity((time - self.onset) / HOUR)
        hours = (time - self.admitted) / HOUR
        values = []
        for code in codes:
            usual, concept = _USUAL[code], CONCEPTS[code]
            angle = math.tau * (hours + self._phases[code])
            value = (
                self._own[code]
                + severity * course.shifts.get(code, 0)
                + usual.wander * sum(math.sin(angle / period) for period in _RHYTHMS)
                + chance.gauss(0, usual.noise)
            )
            decimals = 0 if code == "o2_flow" else concept.decimals  # set in whole litres
            values.append(Value(code, round(min(max(value, concept.low), concept.high), decimals)))
        return values
