"""The ways a synthetic stay can go. Durations are in hours."""

from dataclasses import dataclass, field
from random import Random


@dataclass(frozen=True)
class Course:
    share: float  # of admissions
    shifts: dict[str, float] = field(default_factory=dict)  # from the usual value, at its worst
    worsening: float = 0
    plateau: float = 0
    recovery: float = 0
    treatments: tuple[str, ...] = ()  # events, once it is at its worst
    silent: float = 0  # how long the monitor sends nothing

    @property
    def duration(self) -> float:
        return self.worsening + self.plateau + self.recovery

    def severity(self, since_onset: float) -> float:
        """From 0, well, to 1, at its worst."""
        if not 0 < since_onset < self.duration:
            return 0.0
        share = min(since_onset / self.worsening, 1, (self.duration - since_onset) / self.recovery)
        return share * share * (3 - 2 * share)


COURSES = {
    "stable": Course(share=0.62),
    "sepsis": Course(
        share=0.12,
        shifts={
            "heart_rate": 44,
            "resp_rate": 11,
            "spo2": -3.5,
            "temperature": 2.3,
            "sbp": -22,
            "dbp": -20,
            "o2_flow": 2,
            "wbc": 12,
            "lactate": 3.5,
            "ph": -0.06,
            "paco2": -8,
            "creatinine": 1.1,
            "bun": 22,
            "bicarbonate": -6,
            "platelets": -100,
            "bilirubin": 1.1,
            "glucose": 55,
            "crp": 190,
        },
        worsening=10,
        plateau=6,
        recovery=24,
        treatments=("blood_culture_drawn", "antibiotic"),
    ),
    "pneumonia": Course(
        share=0.12,
        shifts={
            "heart_rate": 22,
            "resp_rate": 8,
            "spo2": -5,
            "temperature": 1.4,
            "sbp": -5,
            "dbp": -4,
            "o2_flow": 6,
            "wbc": 7,
            "lactate": 0.6,
            "ph": 0.03,
            "paco2": -4,
            "bun": 10,
            "crp": 140,
        },
        worsening=12,
        plateau=12,
        recovery=30,
        treatments=("antibiotic",),
    ),
    "haemorrhage": Course(
        share=0.06,
        shifts={
            "heart_rate": 48,
            "resp_rate": 6,
            "spo2": -1,
            "temperature": -0.5,
            "sbp": -44,
            "dbp": -20,
            "haemoglobin": -5,
            "lactate": 2.2,
            "bun": 12,
            "platelets": -50,
        },
        worsening=2,
        plateau=1,
        recovery=5,
    ),
    "lead_off": Course(share=0.08, silent=0.6),
}


def draw_course(chance: Random) -> str:
    return chance.choices(list(COURSES), [course.share for course in COURSES.values()])[0]
