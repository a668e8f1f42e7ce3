from datetime import UTC, datetime
from urllib.parse import quote

import msgspec
import pytest

from tests.support.server import admit, message, observe, send
from wardwatch.models.catalogue import load_forecasters
from wardwatch.simulator.history import timeline
from wardwatch.simulator.replay import replay
from wardwatch.simulator.synthetic import synthetic_history
from wardwatch.stream.monitor import Monitor


def test_each_fault_is_named_by_place_and_field_and_the_rest_goes_on(admin, stay):
    receipt = send(
        admin,
        admit(stay),
        {"type": "observe", "stay": stay, "time": "yesterday", "values": []},
        observe(stay, heart_rate=88, charisma=3, spo2=400),
        observe(stay, minutes=60, sbp=120),
        message("discharge", f"not-{stay}"),
        7,
    )
    assert receipt["accepted"] == 2
    assert [(r["index"], r.get("field"), r["cause"]) for r in receipt["rejected"]] == [
        (1, "time", "malformed"),
        (2, "values[1].code", "unknown_code"),
        (2, "values[2].value", "impossible_value"),
        (3, "time", "future_time"),
        (4, "stay", "unknown_stay"),
        (5, None, "malformed"),
    ]
    assert list(admin.get(f"/v1/stays/{stay}").json()["readings"]) == ["heart_rate"]
    assert len(admin.get("/v1/set-aside", params={"stay": stay}).json()) == 4
    metrics = admin.get("/metrics").text
    assert 'wardwatch_set_aside_total{cause="future_time"}' in metrics
    assert stay not in metrics


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b"", 400),
        (b'{"type": "admit"}', 400),
        (b'[{"type": "admit"', 400),
        (b"\xff\xfe[\x00]\x00", 400),
        (b"[" * 100_000 + b"]" * 100_000, 400),
        (b'[{"type": "admit"}]', 422),
        (b'[{"type": "admit", "stay": "\xff"}]', 422),
        (b"[]", 202),
        (b"\xef\xbb\xbf[]", 202),
    ],
    ids=range(9),
)
def test_a_wholly_unusable_body_is_the_senders_error(admin, body, status):
    assert admin.post("/v1/events", content=body).status_code == status


def test_a_feed_cannot_act_for_a_nurse_or_move_the_clock(admin, stay):
    act = {"alert": "a", "action": "acknowledge", "actor": "nurse-1", "reason": "other"}
    receipt = send(
        admin,
        admit(stay),
        message("act", stay, **act),
        message("explain", stay),
        message("update", stay, actor="nurse-1", comfort_care=True),
        message("tick", None, minutes=600),
    )
    assert [rejection["cause"] for rejection in receipt["rejected"]] == ["not_allowed"] * 4
    assert admin.get("/v1/audit", params={"stay": stay}).json() == []


@pytest.mark.parametrize("name", ["a/b", "é ?#%", "'; DROP TABLE hours; --", "<b>"])
def test_any_text_can_name_a_stay(server, admin, stay, name):
    send(admin, admit(name + stay), observe(name + stay, heart_rate=150))
    found = admin.get(f"/v1/stays/{quote(name + stay, safe='')}").json()
    assert (found["stay"], len(found["alerts"])) == (name + stay, 1)
    assert stay not in server.output()


def test_a_change_of_daylight_saving_leaves_the_hours_whole(admin, stay):
    times = ["01:30:00-04:00", "01:30:00-05:00", "02:30:00-05:00"]  # the clocks go back between
    readings = [
        observe(stay, heart_rate=70 + n) | {"time": f"2020-11-01T{time}"}
        for n, time in enumerate(times)
    ]
    opening = admit(stay, simulated=True) | {"time": "2020-11-01T01:00:00-04:00"}
    send(admin, opening, *readings, message("discharge", stay) | {"time": readings[-1]["time"]})
    hours = admin.get(f"/v1/stays/{stay}").json()["hours"]
    assert [hour["values"]["heart_rate"] for hour in hours] == [70, 71, 72]


def test_live_and_replay_agree(admin, stay):
    histories = [
        synthetic_history(course, seed=3, hours=30, every=1800, stay=f"{stay}-{course}")
        for course in ("sepsis", "haemorrhage", "lead_off")
    ]
    replayed = replay(histories, Monitor(load_forecasters()))
    messages = [each for history in histories for each in timeline(history, [])]
    for start in range(0, len(messages), 97):
        send(admin, *msgspec.to_builtins(messages[start : start + 97]))

    live = [admin.get(f"/v1/stays/{history.stay}").json() for history in histories]
    figures = {
        (hour["stay"], hour["hour"], name): figure["value"]
        for each in live
        for hour in each["hours"]
        for name, figure in hour["figures"].items()
    }
    expected = replayed.forecasts.select("stay", "hour", "name", "value").rows()
    assert figures == pytest.approx({row[:3]: row[3] for row in expected}, abs=1e-4)
    changes = {
        (c["id"], c["seq"], c["state"], datetime.fromisoformat(c["time"]).astimezone(UTC))
        for each in live
        for c in each["changes"]
    }
    assert changes == set(replayed.alerts.select("id", "seq", "state", "time").rows())
    assert len(changes) > 3
