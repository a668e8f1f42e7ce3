from datetime import UTC, datetime, timedelta
from itertools import pairwise, takewhile
from statistics import median

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wardwatch.clinical.intake import clean
from wardwatch.clinical.messages import Admit, Discharge, Observe, Tick
from wardwatch.errors import WardwatchError
from wardwatch.models.catalogue import load_forecasters
from wardwatch.simulator.history import released
from wardwatch.simulator.synthetic import (
    COURSES,
    SyntheticWard,
    synthetic_histories,
    synthetic_history,
)
from wardwatch.stream.monitor import Monitor
from wardwatch.stream.records import Entry, Hour
from wardwatch.stream.rules import Rulebook

START = datetime(2027, 1, 1, tzinfo=UTC)
HOUR = timedelta(hours=1)


def readings(history, code, first=0, last=1000):
    return [
        value.value
        for message in history.messages
        if isinstance(message, Observe) and first <= (message.time - START) / HOUR <= last
        for value in message.values
        if value.code == code
    ]


def played(ward, hours):
    return list(takewhile(lambda m: released(m) < START + hours * HOUR, ward.messages()))


@settings(max_examples=20)
@given(st.sampled_from(list(COURSES)), st.integers(0, 10**6), st.floats(-20, 40))
def test_a_stay_is_clean_and_in_order_of_release(course, seed, onset):
    messages = synthetic_history(course, seed, onset=onset).messages
    rejected = []
    assert [clean(message, rejected) for message in messages] == messages
    assert not rejected
    assert messages[0].simulated and isinstance(messages[-1], Discharge)
    assert all(released(a) <= released(b) for a, b in pairwise(messages))


def test_the_seed_decides_everything():
    assert list(synthetic_histories(3, seed=1)) == list(synthetic_histories(3, seed=1))
    assert played(SyntheticWard(START, beds=3), 1) == played(SyntheticWard(START, beds=3), 1)
    first, second = (synthetic_history("stable", seed) for seed in (1, 2))
    assert readings(first, "heart_rate") != readings(second, "heart_rate")


@pytest.mark.parametrize(
    ("course", "code", "change"),
    [
        ("sepsis", "temperature", 1.5),
        ("sepsis", "wbc", 8),
        ("sepsis", "map", -12),
        ("pneumonia", "spo2", -3),
        ("pneumonia", "o2_flow", 4),
        ("haemorrhage", "haemoglobin", -4),
        ("haemorrhage", "heart_rate", 30),
    ],
)
def test_a_course_worsens_and_then_recovers(course, code, change):
    history = synthetic_history(course, hours=96, onset=12)
    worst = 12 + COURSES[course].worsening
    usual = median(readings(history, code, 0, 12))
    assert (median(readings(history, code, worst, worst + 1)) - usual) / change > 1
    assert abs(median(readings(history, code, 72)) - usual) < abs(change) / 2


def test_a_fallen_lead_sends_only_the_passing_of_time():
    history = synthetic_history("lead_off", hours=4, onset=2, every=30)
    assert not readings(history, "heart_rate", 2, 2.5)
    assert readings(history, "heart_rate", 2.7, 3)
    assert sum(isinstance(message, Tick) for message in history.messages) > 60


def test_labs_come_back_late():
    labs = [m for m in synthetic_history("sepsis").messages if getattr(m, "known", None)]
    assert labs and all(lab.known - lab.time >= timedelta(minutes=20) for lab in labs)


def test_the_body_is_the_same_however_often_it_is_measured():
    slow, fast = (synthetic_history("sepsis", hours=20, onset=6, every=s) for s in (900, 60))
    for hour in range(1, 18, 2):
        rates = [median(readings(h, "heart_rate", hour, hour + 2)) for h in (slow, fast)]
        assert rates[0] == pytest.approx(rates[1], abs=3)


def test_only_a_sepsis_that_arrives_before_discharge_is_an_outcome():
    def sepsis(course, hours):
        outcome = synthetic_history(course, hours=hours, onset=10).outcomes[0]
        return outcome.name, outcome.value, outcome.time

    assert sepsis("sepsis", 48) == ("sepsis", 1, START + 20 * HOUR)
    assert sepsis("sepsis", 12) == sepsis("pneumonia", 48) == ("sepsis", 0, None)


def test_beds_are_refilled_and_never_shared():
    messages = played(SyntheticWard(START, beds=3, wards=2, every=3600), 200)
    assert all(released(a) <= released(b) for a, b in pairwise(messages))
    places, seen = {}, set()
    for message in messages:
        if isinstance(message, Admit):
            assert (message.ward, message.bed) not in places.values()
            assert message.stay not in seen
            places[message.stay] = message.ward, message.bed
            seen.add(message.stay)
        assert message.stay in places
        if isinstance(message, Discharge):
            del places[message.stay]
    assert len(seen) > 18


def test_the_sepsis_course_drives_the_forecast_and_the_stable_one_stays_quiet():
    def monitored(course, seed):
        monitor = Monitor(forecasters, Rulebook())
        history = synthetic_history(course, seed, hours=28, onset=12, every=3600)
        step = monitor.step([Entry(message) for message in history.messages])
        hours = [r for r in monitor.published(step) if isinstance(r, Hour) and not r.revised]
        return [hour.figures["sepsis_6h"].flagged for hour in hours], step.alerts

    forecasters = load_forecasters()
    for seed in range(3):
        flagged, alerts = monitored("stable", seed)
        assert len(flagged) == 28 and not any(flagged) and not alerts
        flagged, alerts = monitored("sepsis", seed)
        assert not any(flagged[:12]) and all(flagged[22:]) and alerts


def test_an_unknown_course_is_refused_with_the_choices():
    with pytest.raises(WardwatchError, match="stable, sepsis"):
        synthetic_history("flu")
