import pytest

from tests.support.bedside import WELL, Bedside, admit, at, correct, observe
from wardwatch.clinical.messages import Discharge, Observe, Tick, Transfer, Update, Value


def admitted(rules=None, wards=None, **details):
    bedside = Bedside(rules=rules, wards=wards)
    bedside.send(admit(**details))
    return bedside


def stream(bedside, start, seconds, **values):
    """A monitor that reports every second, from `start` seconds."""
    bedside.send(*(observe((start + s) / 60, **WELL | values) for s in range(seconds)))


@pytest.mark.parametrize(
    ("kind", "inside", "outside"),
    [
        ("heart_rate_low", 41, 40),
        ("heart_rate_high", 130, 131),
        ("sbp_low", 91, 90),
        ("map_low", 60, 59),
        ("spo2_low", 89, 88),
        ("resp_rate_low", 9, 8),
        ("resp_rate_high", 29, 30),
        ("lactate_high", 3.9, 4),
        ("potassium_low", 2.5, 2.4),
        ("potassium_high", 6.4, 6.5),
        ("glucose_low", 54, 53),
    ],
)
def test_a_charted_value_alerts_at_once_from_its_limit(kind, inside, outside):
    bedside, code = admitted(), kind.rpartition("_")[0]
    bedside.chart(1, **{code: inside})
    bedside.chart(2, **{code: outside})
    assert bedside.story(kind) == [(2, "raised")]
    assert bedside.alerts(kind)[0].priority == "high"


def test_a_bound_at_the_limit_lies_beyond_it():
    bedside = admitted()
    bedside.send(Observe(stay="s", time=at(1), values=[Value("glucose", 54, comparator="<")]))
    assert bedside.alerts("glucose_low")[0].reasons[0].text == "glucose <54 mg/dL"


def test_reasons_are_in_clinical_words():
    bedside = admitted()
    bedside.chart(10, resp_rate=18)
    bedside.chart(130, resp_rate=28, temperature=39.2, spo2=95)
    (alert,) = bedside.alerts("news2")
    assert (alert.title, alert.priority) == ("NEWS2 6", "medium")
    assert [(reason.text, reason.weight) for reason in alert.reasons] == [
        ("respiratory rate 28/min, up from 18", 3),
        ("temperature 39.2 °C, up from 36.8", 2),
        ("SpO2 95%, down from 97", 1),
        ("not scored, so it may be higher: oxygen, consciousness", None),
    ]


def test_a_value_that_wavers_about_its_limit_is_one_episode():
    bedside = admitted()
    for hour, rate in enumerate([133, 128, 132, 112, 134, 129, 131, 100, 95, 90, 88, 85]):
        bedside.chart(60 * hour + 1, heart_rate=rate)
    assert bedside.story("heart_rate_high") == [(1, "raised"), (11, "escalated"), (601, "resolved")]


def test_a_relapse_is_a_new_episode_with_a_new_id():
    bedside = admitted()
    for minute, spo2 in [(1, 85), (5, 97), (200, 97), (220, 85)]:
        bedside.chart(minute, spo2=spo2)
    first, second = (alert for alert in bedside.alerts("spo2_low") if alert.change == "raised")
    assert first.id != second.id
    assert [alert.seq for alert in bedside.alerts("spo2_low")] == [1, 2, 3, 1]


def test_on_a_fast_feed_a_breach_must_last_30_seconds():
    bedside = admitted()
    stream(bedside, 0, 10)
    stream(bedside, 10, 20, heart_rate=190, resp_rate=26)
    stream(bedside, 30, 30)
    assert bedside.alerts() == []
    stream(bedside, 60, 35, heart_rate=190)
    assert bedside.story("heart_rate_high") == [(1.5, "raised")]


def test_a_good_reading_now_and_then_does_not_hide_a_breach():
    bedside = admitted()
    stream(bedside, 0, 5)
    for start in range(5, 55, 10):
        stream(bedside, start, 9, spo2=80)
        stream(bedside, start + 9, 1)
    assert [alert.change for alert in bedside.alerts("spo2_low")] == ["raised"]


def test_a_breach_counts_when_the_feed_stops_on_it():
    bedside = admitted()
    stream(bedside, 0, 6)
    stream(bedside, 6, 1, spo2=70)
    bedside.wait(6)
    assert bedside.story("spo2_low") == [(0.6, "raised")]
    assert bedside.story("silence") == [(5.1, "raised")]


def test_a_fast_feed_that_arrives_in_one_bundle_is_timed_by_its_readings():
    bedside = Bedside()
    bedside.send(admit(), received=0)
    spo2 = [97] * 5 + [80] * 40 + [97] * 10
    bedside.send(*(observe(s / 60, spo2=value) for s, value in enumerate(spo2)), received=1)
    assert bedside.story("spo2_low") == [(1, "raised")]


def test_a_rate_of_zero_alerts_at_once_even_beside_another_sensor():
    bedside = admitted()
    stream(bedside, 0, 6)
    both = [Value("heart_rate", 0), Value("heart_rate", 78)]
    bedside.send(Observe(stay="s", time=at(0.1), values=both))
    assert bedside.story("heart_rate_low") == [(0.1, "raised")]


def test_an_unanswered_alert_escalates_by_its_priority():
    bedside = admitted()
    bedside.chart(1, resp_rate=31, heart_rate=115)
    bedside.wait(100)
    assert bedside.story("resp_rate_high") == [(1, "raised"), (11, "escalated")]
    assert bedside.story("news2") == [(1, "raised"), (31, "escalated")]


def test_the_first_answer_wins_and_both_are_audited():
    bedside = admitted()
    bedside.chart(1, spo2=85)
    first = bedside.answer("spo2_low", seq=1)
    second = bedside.answer("spo2_low", "snooze", "nurse-2", minutes=30, seq=1)
    bedside.wait(100)
    assert (first.accepted, first.actor, first.ward) == (True, "nurse-1", "A")
    assert (second.accepted, second.refusal) == (False, "already acknowledged by nurse-1")
    assert bedside.story("spo2_low") == [(1, "raised"), (1, "acknowledged")]


def test_a_snooze_ends_and_the_alert_escalates_afresh():
    bedside = admitted()
    bedside.chart(1, spo2=85)
    assert not bedside.answer("spo2_low", "snooze", minutes=241).accepted
    assert bedside.answer("spo2_low", "snooze", minutes=60).accepted
    bedside.wait(100)
    assert bedside.story("spo2_low")[1:] == [(1, "snoozed"), (61, "woke"), (71, "escalated")]


def test_getting_worse_breaks_through_a_snooze():
    bedside = admitted()
    bedside.chart(1, spo2=87)
    bedside.answer("spo2_low", "snooze", minutes=120)
    bedside.chart(10, spo2=85)
    bedside.chart(20, spo2=82)
    assert bedside.story("spo2_low")[1:] == [(1, "snoozed"), (20, "worsened")]
    assert (bedside.alerts()[-1].state, bedside.alerts()[-1].actor) == ("raised", None)
    assert not bedside.answer("spo2_low", seq=2).accepted


def test_an_arrest_breaks_through_an_acknowledged_slow_rate():
    bedside = admitted()
    bedside.chart(1, resp_rate=2)
    bedside.answer("resp_rate_low")
    bedside.chart(5, resp_rate=0)
    assert bedside.story("resp_rate_low")[-1] == (5, "worsened")


def test_missing_data_ends_no_alert_and_raises_its_own():
    bedside = admitted()
    bedside.chart(1, spo2=85, resp_rate=26)
    bedside.wait(24 * 60)
    assert "resolved" not in {alert.state for alert in bedside.alerts()}
    assert bedside.story("silence") == [(241, "raised"), (271, "escalated")]
    bedside.chart(24 * 60 + 1)
    assert bedside.story("silence")[-1] == (24 * 60 + 1, "resolved")


def test_charting_exactly_on_time_is_not_silence():
    bedside = admitted()
    for minute in (0, 240, 480):
        bedside.chart(minute)
    assert bedside.alerts() == []


def test_a_transfer_keeps_an_alert_and_a_discharge_ends_it():
    bedside = admitted()
    bedside.chart(1, spo2=85)
    bedside.send(Transfer(stay="s", time=at(3), ward="B", bed="7"), Discharge(stay="s", time=at(5)))
    assert [(a.change, a.state, a.ward) for a in bedside.alerts()] == [
        ("raised", "raised", "A"),
        ("moved", "raised", "B"),
        ("resolved", "resolved", "B"),
    ]


@pytest.mark.parametrize("right_value", [4.1, None])
def test_an_alert_that_rested_on_a_wrong_value_is_withdrawn(right_value):
    bedside = admitted()
    bedside.send(observe(1, potassium=6.8), correct(1, known=8, potassium=right_value))
    assert bedside.story("potassium_high") == [(1, "raised"), (8, "withdrawn")]
    assert "corrected" in bedside.alerts()[-1].note


def test_a_correction_that_is_still_critical_amends_the_alert():
    bedside = admitted()
    bedside.send(observe(1, potassium=6.8), correct(1, known=8, potassium=6.6))
    assert [(a.change, a.value) for a in bedside.alerts()] == [("raised", 6.8), ("amended", 6.6)]


def test_correcting_another_reading_withdraws_nothing():
    bedside = admitted()
    bedside.send(observe(1, potassium=6.8), observe(5, potassium=4), correct(5, 8, potassium=4.2))
    assert bedside.story("potassium_high") == [(1, "raised")]


def test_a_correction_can_raise_an_alert():
    bedside = admitted()
    bedside.send(observe(1, potassium=4.1), correct(1, known=8, potassium=6.8))
    assert bedside.story("potassium_high") == [(8, "raised")]


def test_scale_2_leaves_a_patient_in_their_target_alone():
    bedside = admitted(spo2_scale=2)
    bedside.chart(1, spo2=88)
    bedside.chart(2, spo2=83)
    assert bedside.story("spo2_low") == [(2, "raised")]


def test_comfort_care_ends_alerts_and_is_audited():
    bedside = admitted()
    bedside.chart(1, spo2=85)
    step = bedside.send(Update(stay="s", time=at(2), comfort_care=True, actor="doctor-1"))
    bedside.chart(3, heart_rate=20)
    assert [alert.change for alert in bedside.alerts()] == ["raised", "resolved"]
    assert (step.audits[0].actor, step.audits[0].detail) == ("doctor-1", "comfort_care = True")


def test_a_child_is_not_monitored():
    bedside = admitted(age=15)
    bedside.chart(1, heart_rate=150)
    assert bedside.alerts() == []
    assert not bedside.bed().monitored
    assert {figure.status for figure in bedside.bed().figures.values()} == {"out_of_scope"}


def test_a_ward_has_its_own_limits_and_shadow_mode():
    wards = {"A": {"limits": {"heart_rate_high": 150}, "shadow": True}}
    bedside = admitted({"limits": {"spo2_low": 90}}, wards)
    bedside.chart(1, heart_rate=140, spo2=90)
    assert {(a.kind, a.shadow) for a in bedside.alerts()} == {("spo2_low", True), ("news2", True)}
    bedside.send(Transfer(stay="s", time=at(2), ward="B"))
    assert [(a.kind, a.shadow) for a in bedside.alerts()][-1] == ("heart_rate_high", False)


def test_a_quiet_period_puts_an_alert_off_but_does_not_lose_it():
    bedside = admitted({"settle_minutes": {"spo2_low": 1}, "quiet_minutes": {"spo2_low": 60}})
    for minute, spo2 in [(1, 85), (2, 97), (10, 85)]:
        bedside.chart(minute, spo2=spo2)
    bedside.wait(65)
    assert bedside.story("spo2_low") == [(1, "raised"), (3, "resolved"), (61, "raised")]


def test_wall_clock_ticks_reach_live_stays_only():
    bedside = Bedside()
    bedside.send(admit("live"), admit("played", simulated=True), received=0)
    bedside.send(Tick(time=at(250)), received=250)
    assert [(alert.stay, alert.kind) for alert in bedside.alerts()] == [("live", "silence")]
