"""Timelines: at each moment, what is tried."""

from hypothesis import given
from hypothesis import strategies as st

from tests.support.hl7 import NOW
from wardwatch.api.webhooks.caller import Attempt
from wardwatch.api.webhooks.outbox import Delivery
from wardwatch.api.webhooks.schedule import Schedule
from wardwatch.stream.records import Alert

TAKEN, BROKEN, DOWN = Attempt(204), Attempt(500), Attempt(error="cannot connect")


def delivery(name, priority="low", expires=1e9):
    """`a2` is the second change to alert `a`."""
    fixed = dict.fromkeys(("stay", "kind", "group", "title"), "")
    fixed |= {"time": NOW, "raised": NOW, "state": "raised", "change": "raised", "reasons": []}
    return Delivery(name, Alert(id=name[0], seq=int(name[1:]), priority=priority, **fixed), expires)


def schedule_of(*names):
    schedule = Schedule()
    for name in names:
        schedule.add(delivery(name))
    return schedule


def attempt_all(schedule, now, answer):
    tried = []
    while next_up := schedule.take(now):
        schedule.record(next_up, answer(next_up) if callable(answer) else answer, now)
        tried.append(next_up.id)
    return tried


def test_retries_are_quick_at_first_and_then_back_off_to_a_minute():
    schedule, now, gaps = schedule_of("a1"), 100, []
    for _ in range(12):
        assert attempt_all(schedule, now, BROKEN) == ["a1"]
        gaps.append(schedule.next_time() - now)
        now = schedule.next_time()
    assert gaps[0] < 1 and gaps[:8] == sorted(gaps[:8]) and 45 < min(gaps[7:]) <= max(gaps) < 75


def test_a_refused_change_holds_back_only_its_own_alert():
    schedule = schedule_of("a1", "a2", "b1", "b2")
    assert attempt_all(schedule, 100, lambda d: BROKEN if d.id == "a1" else TAKEN) == [
        "a1",
        "b1",
        "b2",
    ]
    assert attempt_all(schedule, 101, TAKEN) == ["a1", "a2"]


def test_high_priority_goes_first():
    schedule = schedule_of("a1")
    schedule.add(delivery("b1", "high"))
    assert attempt_all(schedule, 100, TAKEN) == ["b1", "a1"]


def test_a_dead_endpoint_is_probed_gently_and_caught_up_at_once():
    schedule = schedule_of("a1", "b1", "c1")
    assert len(attempt_all(schedule, 100, DOWN)) == 3
    assert all(len(attempt_all(schedule, now, DOWN)) <= 1 for now in range(101, 400))
    schedule.add(delivery("d1"))
    assert sorted(attempt_all(schedule, 399, TAKEN)) == ["a1", "b1", "c1", "d1"]


def test_retry_after_holds_back_the_whole_endpoint():
    schedule = schedule_of("a1", "b1")
    assert attempt_all(schedule, 100, Attempt(429, retry_after=30)) == ["a1"]
    assert attempt_all(schedule, 129, TAKEN) == []
    assert sorted(attempt_all(schedule, 130, TAKEN)) == ["a1", "b1"]


def test_an_expired_change_makes_way_for_the_next():
    schedule = schedule_of("a2")
    schedule.add(delivery("a1", expires=200))
    attempt_all(schedule, 100, BROKEN)
    assert (schedule.expire(199), [each.id for each in schedule.expire(200)]) == ([], ["a1"])
    assert (attempt_all(schedule, 200, TAKEN), schedule.size) == (["a2"], 0)


@given(st.lists(st.sampled_from("abc")), st.lists(st.sampled_from([TAKEN, BROKEN, DOWN])))
def test_whatever_fails_every_change_arrives_once_and_in_order(alerts, answers):
    names = [f"{alert}{seq}" for seq, alert in enumerate(alerts)]
    schedule, arrived, answers = schedule_of(*names, *names), [], iter(answers)
    while (now := schedule.next_time()) is not None:
        next_up, answer = schedule.take(max(now, 1)), next(answers, TAKEN)
        schedule.record(next_up, answer, max(now, 1))
        arrived += [next_up.id] * answer.succeeded
    assert sorted(arrived, key=lambda name: name[0]) == sorted(names, key=lambda name: name[0])
