"""Drift on a simulated ward whose patients differ from each other far more than from day to day."""

import math
import random
from datetime import UTC, datetime
from itertools import count

import msgspec
import pytest

from wardwatch.api.health.drift import DriftWatch, Place, Where
from wardwatch.stream.records import Alert, Bed, Figure, Hour

NOW = datetime(2027, 1, 1, tzinfo=UTC)
# The median, the spread between patients and within one (in logarithms), and results a day.
INPUTS = {
    "heart_rate": (84, 0.16, 0.08, 22),
    "bun": (20, 0.6, 0.15, 2),
    "lactate": (1.6, 0.5, 0.3, 1),
}


class Ward:
    def __init__(self, watch, name="A", beds=20, seed=0):
        self.watch, self.name, self.chance = watch, name, random.Random(seed)
        self.factors, self.missing, self.alerts_a_day, self.calibration = {}, set(), 0.3, "first"
        self.results, self.clock, self._numbers = dict.fromkeys(INPUTS, 0), 0, count()
        self._stays = [self._stay() for _ in range(beds)]

    def run(self, hours, until=lambda: False):
        """Every alarm that was open at some time."""
        seen = set()
        for _ in range(hours):
            self.clock += 3600
            for stay in self._stays:
                next(stay)
            seen |= {(a.where.ward, a.aspect, a.name) for a in self.watch.alarms()}
            if until():
                break
        return seen

    def _stay(self):
        chance = self.chance
        while True:
            stay = f"{self.name}{next(self._numbers)}"
            bed = Bed(stay=stay, time=NOW, version=1, admitted=NOW, ward=self.name)
            own = {code: chance.gauss(0, spread[1]) for code, spread in INPUTS.items()}
            for hour in range(1, 2 + round(chance.lognormvariate(4, 0.8))):
                values = {}
                for code, (median, _, within, daily) in INPUTS.items():
                    if code not in self.missing and chance.random() < daily / 24:
                        level = median * math.exp(own[code] + chance.gauss(0, within))
                        values[code] = level * self.factors.get(code, 1)
                        self.results[code] += 1
                if chance.random() < self.alerts_a_day / 24:
                    self.watch.take_alert(_alert(bed))
                risk = 0.01 * math.exp(own["lactate"]) * self.factors.get("risk", 1)
                figures = {"sepsis_6h": Figure(risk, "ok", False, (), "m", self.calibration)}
                closed = Hour(stay=stay, time=NOW, hour=hour, values=values, figures=figures)
                yield self.watch.take_hour(closed, bed, self.clock)
            self.watch.forget(stay)


def _alert(bed):
    words = dict.fromkeys(("id", "group", "title"), "")
    return Alert(
        **words, stay=bed.stay, ward=bed.ward, time=NOW, raised=NOW, seq=1, kind="news2",
        priority="high", state="raised", change="raised", reasons=[],
    )  # fmt: skip


@pytest.fixture
def ward():
    settled = Ward(DriftWatch())
    assert not settled.run(24 * 10)
    return settled


@pytest.mark.parametrize("beds", [8, 30])
def test_thirty_stable_days_raise_at_most_one_alarm(beds):
    assert len(Ward(DriftWatch(), beds=beds, seed=beds).run(24 * 30)) <= 1


@pytest.mark.parametrize(("code", "factor"), [("bun", 1 / 2.801), ("lactate", 9.008)])
def test_a_change_of_unit_is_noticed_within_200_results_and_clears_when_mended(ward, code, factor):
    before, ward.factors[code] = ward.results[code], factor
    assert ward.run(24 * 30, until=ward.watch.alarms) == {(None, "value", code)}
    assert ward.results[code] - before <= 200
    ward.run(24 * 20)  # it does not become the norm by lasting
    (alarm,) = ward.watch.alarms()
    assert alarm.shift.now / alarm.shift.usual == pytest.approx(factor, rel=0.35)
    ward.factors.clear()
    ward.run(24 * 8)
    assert not ward.watch.alarms()


def test_a_lost_feed_more_alerts_and_higher_risks_are_each_noticed(ward):
    ward.missing, ward.alerts_a_day, ward.factors = {"bun"}, 1.5, {"risk": 3}
    noticed = {(aspect, name) for _, aspect, name in ward.run(24 * 7)}
    assert noticed == {("charting", "bun"), ("alerts", "all"), ("risk", "sepsis_6h")}


def test_a_new_calibration_is_no_drift(ward):
    ward.factors, ward.calibration = {"risk": 3}, "second"
    assert not ward.run(24 * 7)


def test_one_ward_among_several_is_named():
    watch = DriftWatch()
    wards = [Ward(watch, name, seed=seed) for seed, name in enumerate("ABCD")]
    for day in range(14):
        wards[2].factors["heart_rate"] = 1 if day < 8 else 1.35
        for _ in range(24):
            seen = [each.run(1) for each in wards][-1]
    assert seen == {("C", "value", "heart_rate")}


def test_an_alarm_survives_a_restart_until_it_is_taken_as_normal(ward):
    ward.factors["bun"] = 1 / 2.801
    ward.run(24 * 8)
    saved = msgspec.msgpack.encode(list(ward.watch.places.values()))
    ward.watch = DriftWatch(msgspec.msgpack.decode(saved, type=list[Place]))
    ward.run(48)
    ward.watch.accept(Where(None, False), "value", "bun", 0)  # an answer to an earlier alarm
    assert ward.watch.alarms()
    ward.watch.accept(Where(None, False), "value", "bun", ward.clock)
    assert not ward.run(24 * 10)
