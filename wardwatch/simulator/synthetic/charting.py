"""What the bedside monitor, the nurse and the laboratory report of a synthetic patient."""

import heapq
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import count, takewhile
from random import Random

from wardwatch.clinical.messages import Admit, Discharge, Message, Observe, Tick, Value
from wardwatch.simulator.history import released
from wardwatch.simulator.synthetic.courses import COURSES
from wardwatch.simulator.synthetic.patient import HOUR, Patient

CHARTED_EVERY = timedelta(minutes=15)
LACTATE_DELAY = timedelta(minutes=20)
_MONITORED = ("heart_rate", "resp_rate", "spo2", "sbp", "dbp")
_ROUND = ("temperature", "o2_flow", "gcs")
_BLOOD_COUNT = ("wbc", "haemoglobin", "platelets")
_CHEMISTRY = ("sodium", "potassium", "bicarbonate", "bun", "creatinine", "glucose")
_BLOOD_GAS = ("lactate", "ph", "paco2")
_WHEN_UNWELL = ("bilirubin", "crp")


def chart(patient: Patient, every: timedelta, since: datetime) -> Iterator[Message]:
    """The stay in order of release. Its monitor reports at `every` from `since` onwards."""
    yield Admit(
        stay=patient.stay,
        time=patient.admitted,
        patient=patient.stay,
        name=patient.label,
        ward=patient.ward,
        bed=patient.bed,
        age=patient.age,
        sex="F" if patient.female else "M",
        pneumonia=patient.course == "pneumonia",
        simulated=True,
    )
    reports = heapq.merge(
        _monitor(patient, every, since),
        _rounds(patient),
        sorted(_laboratory(patient), key=released),
        _treatments(patient),
        key=released,
    )
    yield from takewhile(lambda message: released(message) < patient.discharged, reports)
    yield Discharge(stay=patient.stay, time=patient.discharged)


def _lead_is_off(patient: Patient, time: datetime) -> bool:
    return patient.onset <= time < patient.onset + COURSES[patient.course].silent * HOUR


def _monitor(patient: Patient, every: timedelta, since: datetime) -> Iterator[Message]:
    chance = Random(f"{patient.seed} monitor")
    time = patient.admitted + timedelta(minutes=1)
    while True:
        if _lead_is_off(patient, time):
            yield Tick(stay=patient.stay, time=time)
        else:
            values = patient.measure(_MONITORED, time, chance)
            systolic, diastolic = values[-2].value, values[-1].value
            values.append(Value("map", float(round((systolic + 2 * diastolic) / 3))))
            yield Observe(stay=patient.stay, time=time, values=values)
        time += every if time >= since - CHARTED_EVERY else CHARTED_EVERY


def _rounds(patient: Patient) -> Iterator[Message]:
    chance = Random(f"{patient.seed} rounds")
    time = patient.admitted + timedelta(minutes=1)
    while True:
        if not _lead_is_off(patient, time):  # or the nurse would have put it back
            yield Observe(
                stay=patient.stay, time=time, values=patient.measure(_ROUND, time, chance)
            )
        unwell = COURSES[patient.course].severity((time - patient.onset) / HOUR) > 0.2
        time += HOUR if unwell else 2 * HOUR


def _laboratory(patient: Patient) -> Iterator[Message]:
    """Routine bloods twice a day, and a wider set while the patient is unwell."""
    chance = Random(f"{patient.seed} laboratory")
    course = COURSES[patient.course]

    def result(codes: tuple[str, ...], drawn: datetime, delay: timedelta) -> Observe:
        values = patient.measure(codes, drawn, chance)
        return Observe(stay=patient.stay, time=drawn, known=drawn + delay, values=values)

    def bloods(drawn: datetime, chemistry: tuple[str, ...]) -> Iterator[Observe]:
        yield result(_BLOOD_COUNT, drawn, timedelta(minutes=chance.randint(35, 75)))
        yield result(chemistry, drawn, timedelta(minutes=chance.randint(55, 120)))

    routine = (patient.admitted + (0.25 + 12 * n) * HOUR for n in count())
    for drawn in takewhile(lambda time: time < patient.discharged, routine):
        yield from bloods(drawn, _CHEMISTRY)
    for stage in (0.5, 1, 1.5, 2.5, 3.5) if course.shifts else ():
        drawn = patient.onset + stage * course.worsening * HOUR
        if drawn > patient.admitted:
            yield result(_BLOOD_GAS, drawn, LACTATE_DELAY)
            yield from bloods(drawn, _CHEMISTRY + _WHEN_UNWELL)


def _treatments(patient: Patient) -> Iterator[Message]:
    course = COURSES[patient.course]
    for order, code in enumerate(course.treatments):
        time = patient.onset + (course.worsening + 0.75 + order / 4) * HOUR
        if time > patient.admitted:
            yield Observe(stay=patient.stay, time=time, values=[Value(code, 1.0)])
