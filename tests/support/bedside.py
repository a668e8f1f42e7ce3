"""A monitor driven like a timeline: at minute m, this happens."""

import random
from datetime import UTC, datetime, timedelta
from functools import cache

from wardwatch.clinical.intake import clean
from wardwatch.clinical.messages import (
    Act,
    Admit,
    Correct,
    Correction,
    Discharge,
    Observe,
    Tick,
    Value,
)
from wardwatch.models.catalogue import load_forecasters
from wardwatch.stream.monitor import Monitor
from wardwatch.stream.records import Alert, Entry, Hour
from wardwatch.stream.rules import Rulebook

START = datetime(2027, 1, 2, 8, tzinfo=UTC)
WELL = {"heart_rate": 78, "resp_rate": 16, "spo2": 97, "temperature": 36.8, "sbp": 122, "map": 85}
shipped = cache(load_forecasters)


def at(minute):
    return START + timedelta(minutes=minute)


def admit(stay="s", minute=0, **details):
    return Admit(stay=stay, time=at(minute), **{"age": 60, "ward": "A", "bed": "1"} | details)


def observe(minute, stay="s", known=None, **values):
    readings = [Value(code, value) for code, value in values.items()]
    return Observe(stay=stay, time=at(minute), known=known and at(known), values=readings)


def correct(minute, known, stay="s", **values):
    corrections = [Correction(code, value) for code, value in values.items()]
    return Correct(stay=stay, time=at(minute), known=at(known), values=corrections)


def course(seed, stay="s", hours=40):
    """An erratic stay, in the order known: gaps, late labs, and values that alert."""
    chance = random.Random(seed)
    messages, illness = [], 0
    for hour in range(hours):
        illness = min(max(illness + chance.gauss(0.02, 0.25), 0), 1.2)
        for minute in sorted(chance.sample(range(60), chance.choice([0, 1, 1, 2]))):
            sick = {
                "heart_rate": 55,
                "resp_rate": 16,
                "spo2": -9,
                "temperature": 2.4,
                "sbp": -35,
                "map": -25,
            }
            values = {
                code: round(WELL[code] + sick[code] * (illness + chance.uniform(-0.1, 0.1)), 1)
                for code in chance.sample(sorted(WELL), chance.randint(3, 6))
            }
            messages.append(observe(60 * hour + minute, stay, **values))
        if chance.random() < 0.2:
            drawn, labs = 60 * hour + 5, {"lactate": 1 + 4 * illness, "wbc": 7 + 12 * illness}
            messages.append(observe(drawn, stay, drawn + chance.randint(5, 300), **labs))
    messages.sort(key=lambda message: message.known or message.time)
    return [admit(stay), *messages, Discharge(stay=stay, time=at(60 * hours + 300))]


class Bedside:
    """One monitor, with all it has published."""

    def __init__(self, forecasters=(), rules=None, wards=None):
        self.monitor = Monitor(forecasters, Rulebook(rules=rules or {}, wards=wards or {}))
        self.published = []

    def send(self, *messages, received=None):
        stamp = None if received is None else at(received).timestamp()
        return self.feed([Entry(clean(message, []), stamp) for message in messages])

    def feed(self, entries):
        step = self.monitor.step(entries)
        self.published += self.monitor.published(step)
        return step

    def chart(self, minute, **values):
        return self.send(observe(minute, **WELL | values))

    def wait(self, minute):
        return self.send(Tick(stay="s", time=at(minute)))

    def answer(self, kind, action="acknowledge", actor="nurse-1", minutes=None, **fields):
        alert = self.alerts(kind)[-1]
        until = minutes and at(minutes)
        act = Act(
            stay="s", time=at(0), id=f"act-{len(self.published)}", alert=alert.id,
            action=action, actor=actor, reason="assessing", until=until, **fields,
        )  # fmt: skip
        return self.send(act).audits[0]

    def alerts(self, kind=None):
        return [r for r in self.published if isinstance(r, Alert) and kind in (None, r.kind)]

    def story(self, kind):
        """(minute, change) for each change to alerts of this kind."""
        return [
            (round((a.time - START).total_seconds() / 60, 2), a.change) for a in self.alerts(kind)
        ]

    def hours(self):
        return [r for r in self.published if isinstance(r, Hour) and not r.revised]

    def bed(self, stay="s"):
        return next(bed for bed in self.monitor.beds() if bed.stay == stay)

    def figures(self, stay="s"):
        return {name: figure.value for name, figure in self.bed(stay).figures.items()}
