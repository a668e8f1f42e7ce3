import re
from datetime import UTC, datetime

import httpx
import pytest
from websockets.exceptions import ConnectionClosed

from tests.support.server import admit, alerting, frames, message, observe, send
from wardwatch.api.access import shown
from wardwatch.stream.records import Bed, Explained, Explanation, Figure, Hour

PUBLIC = {"/healthz", "/readyz", "/metrics"}
VIEWERS, CLINICIANS = {"display", "clinician"}, {"clinician"}
ALLOWED = {
    "GET /v1/me": {"ingest", *VIEWERS},
    "POST /v1/events": {"ingest"},
    "GET /v1/concepts": VIEWERS,
    "GET /v1/wards": VIEWERS,
    "GET /v1/stays": VIEWERS,
    "GET /v1/stays/{stay}": VIEWERS,
    "GET /v1/explanations/{stay}": VIEWERS,
    "GET /v1/alerts": VIEWERS,
    "GET /v1/alerts/{alert_id}/changes": VIEWERS,
    "GET /v1/changes": VIEWERS,
    "PATCH /v1/stays/{stay}": CLINICIANS,
    "POST /v1/alerts/{alert_id}/acknowledge": CLINICIANS,
    "POST /v1/alerts/{alert_id}/snooze": CLINICIANS,
    "GET /v1/audit": CLINICIANS,
    "GET /v1/set-aside": CLINICIANS,
    "GET /v1/unadmitted": CLINICIANS,
    "POST /v1/outcomes": {"ingest"},
    "GET /v1/models": CLINICIANS,
    "POST /v1/models/shadow": set(),
    "POST /v1/models/normal": set(),
    "POST /v1/models/{forecast}/decisions": set(),
    "GET /v1/webhooks": set(),
    "GET /v1/webhooks/{name}/failures": set(),
    "DELETE /v1/webhooks/{name}/failures": set(),
    "POST /v1/webhooks/{name}/resend": set(),
}


def test_every_route_needs_a_token_of_the_right_role(server, admin):
    paths = admin.get("/openapi.json").json()["paths"]
    routes = {
        f"{method.upper()} {path}" for path in paths.keys() - PUBLIC for method in paths[path]
    }
    assert routes == ALLOWED.keys()
    clients = {role: server.client(role) for role in ("ingest", "display", "clinician", "admin")}
    for route, roles in ALLOWED.items():
        method, path = re.sub(r"{\w+}", "x", route).split()
        for header in ("", "Bearer wrong", f"Basic {server.token()}"):
            response = admin.request(method, path, headers={"Authorization": header})
            assert response.status_code == 401, route
        for role, client in clients.items():
            status = client.request(method, path).status_code
            assert (status == 403) == (role not in (*roles, "admin")), (route, role)
            assert status != 401
    for path in PUBLIC:
        assert httpx.get(server.url + path, trust_env=False).status_code == 200


def test_a_token_reaches_only_its_own_wards(server, admin, stay, ward):
    other = alerting(admin, stay, ward=f"not-{ward}")
    alerting(admin, f"own-{ward}", ward=ward)
    admin.post(f"/v1/alerts/{other['id']}/acknowledge", json={"reason": "other"})
    send(admin, observe(stay, heart_rate=150, charisma=1), observe(f"unplaced-{stay}", spo2=80))
    scoped = server.client("admin", wards=[ward])
    for path in ("stays", "wards", "alerts", "changes?limit=10000", "audit", "set-aside"):
        assert f"not-{ward}" not in (text := scoped.get(f"/v1/{path}").text), path
        assert stay not in text, path
    assert [bed["stay"] for bed in scoped.get("/v1/stays").json()] == [f"own-{ward}"]
    for method, path in (
        ("GET", f"stays/{stay}"),
        ("PATCH", f"stays/{stay}"),
        ("GET", f"explanations/{stay}"),
        ("GET", f"alerts/{other['id']}/changes"),
        ("POST", f"alerts/{other['id']}/snooze"),
        ("POST", f"alerts/{other['id']}/acknowledge"),
    ):
        assert scoped.request(method, f"/v1/{path}").status_code == 404, path
    for path in ("stays", "alerts"):
        assert scoped.get(f"/v1/{path}", params={"ward": f"not-{ward}"}).status_code == 403
    snapshot = next(frames(server.socket("admin", wards=[ward])))
    assert {record["ward"] for record in snapshot["beds"] + snapshot["alerts"]} == {ward}


def test_a_wards_feed_cannot_write_to_another_ward(server, admin, stay, ward):
    send(admin, admit(stay, ward=f"not-{ward}"))
    receipt = send(
        server.client("ingest", wards=[ward]),
        admit(f"own-{stay}", ward=ward),
        observe(f"own-{stay}", spo2=97),
        observe(stay, spo2=97),
        message("transfer", stay, ward=ward),
        admit(f"new-{stay}", ward=f"not-{ward}"),
        message("transfer", f"own-{stay}", ward="Theatre"),
    )
    assert [(r["index"], r["cause"]) for r in receipt["rejected"]] == [
        (index, "out_of_scope") for index in (2, 3, 4)
    ]


def test_a_wall_screen_sees_beds_but_not_who_is_in_them(server, admin, stay, ward):
    live = server.socket("display", f"ward={ward}")
    alert = alerting(admin, stay, ward=ward, name="Secret 1", patient="Secret 2")
    admin.post(
        f"/v1/alerts/{alert['id']}/acknowledge", json={"reason": "other", "note": "Secret 3"}
    )
    paths = [
        "stays",
        f"stays/{stay}",
        "alerts",
        f"alerts/{alert['id']}/changes",
        "changes?limit=9999",
    ]
    for path in paths:
        assert "Secret" in admin.get(f"/v1/{path}").text
        text = server.client("display").get(f"/v1/{path}").text
        assert (stay in text, "Secret" in text) == (True, False), path
    changes, resumed = (
        frames(live, "changes"),
        frames(server.socket("display", f"ward={ward}&cursor=")),
    )
    for frame in (next(changes), next(changes), next(resumed), next(resumed)):
        assert (stay in str(frame), "Secret" in str(frame)) == (True, False)


def test_only_clinicians_see_mortality():
    at = {"stay": "s", "time": datetime.now(UTC)}
    figures = dict.fromkeys(("mortality", "news2"), Figure(0.5, "ok", False))
    for record in (
        Bed(**at, version=1, admitted=None, figures=figures),
        Hour(**at, hour=1, values={}, figures=figures),
        Explained(**at, id=None, explanations=[Explanation(n, "", 0.5, 0, []) for n in figures]),
    ):
        assert "mortality" in str(shown(record, identities=True))
        assert "mortality" not in str(shown(record, identities=False))
        assert "news2" in str(shown(record, identities=False))


def test_shadow_alerts_are_recorded_and_reach_no_display(server, admin, stay):
    live = server.socket("admin", "ward=Trial")
    next(frames(live, "snapshot"))
    assert alerting(admin, stay, ward="Trial")["shadow"]
    assert next(frames(live, "changes"))["alerts"] == []
    resumed = next(frames(server.socket("admin", "ward=Trial&cursor=")))
    assert (resumed["type"], resumed["alerts"]) == ("snapshot", [])
    assert admin.get(f"/v1/stays/{stay}").json()["alerts"] == []
    assert server.client("clinician").get("/v1/alerts", params={"stay": stay}).json() == []


def test_tokens_are_made_listed_and_revoked_while_the_server_runs(server, admin, ward):
    secret = server.command("token", "create", "--role=display", f"--name={ward}", "--ward=A")
    caller = admin.get("/v1/me", headers={"Authorization": f"Bearer {secret}"}).json()
    assert caller == {"name": ward, "role": "display", "wards": ["A"]}
    listed = server.command("token", "list")
    assert (ward in listed, secret in listed) == (True, False)
    socket, client = server.socket("clinician", name=ward), server.client("clinician", name=ward)
    server.command("token", "revoke", ward)
    assert client.get("/v1/stays").status_code == 401
    with pytest.raises(ConnectionClosed) as closed:
        list(frames(socket))
    assert closed.value.rcvd.code == 4401
