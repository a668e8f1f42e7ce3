from concurrent.futures import ThreadPoolExecutor

from tests.support.server import admit, alerting, message, observe, send


def test_of_many_people_acting_at_once_one_wins_and_all_are_audited(server, admin, stay):
    alert = alerting(admin, stay)
    nurses = [server.client("clinician", name=f"nurse-{n}") for n in range(6)]

    def act(n):
        action, more = ("snooze", {"minutes": 30}) if n % 2 else ("acknowledge", {})
        body = {"reason": "assessing", "seq": alert["seq"], **more}
        return nurses[n].post(f"/v1/alerts/{alert['id']}/{action}", json=body)

    with ThreadPoolExecutor(6) as threads:
        responses = list(threads.map(act, range(6)))
    statuses = [response.status_code for response in responses]
    assert sorted(statuses) == [200] + [409] * 5
    winner = f"nurse-{statuses.index(200)}"
    assert {response.json()["alert"]["actor"] for response in responses} == {winner}
    assert all(winner in r.json()["detail"] for r in responses if r.status_code == 409)
    trail = admin.get("/v1/audit", params={"stay": stay}).json()
    assert [audit["accepted"] for audit in trail] == [True] + [False] * 5
    assert trail[0]["actor"] == winner


def test_an_alert_is_one_row_with_its_history_beside_it(server, admin, stay):
    alert = alerting(admin, stay)
    url, screen = f"/v1/alerts/{alert['id']}", server.client("clinician", name="desk")
    too_long = screen.post(f"{url}/snooze", json={"reason": "treating", "minutes": 241})
    assert (too_long.status_code, "240" in too_long.json()["detail"]) == (409, True)
    body = {"reason": "treating", "minutes": 240, "by": "nurse-1"}
    assert screen.post(f"{url}/snooze", json=body).json()["alert"]["actor"] == "nurse-1 (desk)"
    send(admin, message("discharge", stay))
    (row,) = admin.get("/v1/alerts", params={"stay": stay}).json()
    assert row["state"] == "resolved"
    assert admin.get("/v1/alerts", params={"stay": stay, "open": True}).json() == []
    states = [change["state"] for change in admin.get(f"{url}/changes").json()]
    assert states == ["raised", "snoozed", "resolved"]
    assert screen.post(f"{url}/acknowledge", json={"reason": "other"}).status_code == 409
    assert admin.get(f"/v1/explanations/{stay}").status_code == 409


def test_a_bad_action_names_its_field(admin, stay):
    url = f"/v1/alerts/{alerting(admin, stay)['id']}/acknowledge"
    for body, field in (({}, "reason"), ({"reason": "other", "actor": "nurse-2"}, "actor")):
        response = admin.post(url, json=body)
        assert (response.status_code, field in response.json()["detail"]) == (422, True)


def test_a_patients_settings_change_their_alerts_and_are_audited(server, admin, stay):
    send(admin, admit(stay))
    nurse = server.client("clinician", name="nurse-1")
    assert nurse.patch(f"/v1/stays/{stay}", json={}).status_code == 422
    assert nurse.patch(f"/v1/stays/{stay}", json={"spo2_scale": 2}).status_code == 200
    send(admin, observe(stay, spo2=88))
    found = admin.get(f"/v1/stays/{stay}").json()
    assert (found["spo2_scale"], found["alerts"]) == (2, [])
    assert [(audit["actor"], audit["action"]) for audit in found["audit"]] == [
        ("nurse-1", "update")
    ]


def test_an_explanation_covers_each_forecast_on_the_bed(admin, stay):
    send(admin, admit(stay), observe(stay, heart_rate=120, resp_rate=28, sbp=95, temperature=39))
    figures = admin.get(f"/v1/stays/{stay}").json()["figures"]
    explained = admin.get(f"/v1/explanations/{stay}").json()
    assert explained["stay"] == stay
    forecasts = {name for name, figure in figures.items() if figure.get("model")}
    assert {explanation["name"] for explanation in explained["explanations"]} == forecasts


def test_long_lists_are_paged_and_the_feed_can_be_polled(admin, ward):
    cursor = admin.get("/v1/changes", params={"limit": 10_000}).json()["cursor"]
    raised = [alerting(admin, f"{ward}-{n}", ward=ward)["id"] for n in range(5)]
    page, pages = admin.get("/v1/alerts", params={"ward": ward, "limit": 2}), []
    while "next" in page.links:
        pages.append([alert["id"] for alert in page.json()])
        page = admin.get(page.links["next"]["url"])
    assert [*pages, [page.json()[0]["id"]]] == [raised[3:], raised[1:3], raised[:1]]
    changes = admin.get("/v1/changes", params={"after": cursor}).json()["changes"]
    assert [change["id"] for change in changes if change["ward"] == ward] == raised
