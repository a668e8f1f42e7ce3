"""A real server: outcomes, a recalibration, drift, and a candidate from shadow to roll-back."""

import random
from datetime import timedelta

import pytest
from playwright.sync_api import expect
from typer.testing import CliRunner

from tests.support.bedside import START, WELL
from tests.support.browser import Screens, chromium
from tests.support.candidate import candidate_bundle, decide, offer, sepsis_figure
from tests.support.server import ServerProcess, admit, eventually, observe, send
from wardwatch.cli import app
from wardwatch.models.catalogue import load_bundles

SHIPPED = load_bundles()["sepsis"].manifest.version
SICK = {"heart_rate": 125, "resp_rate": 28, "temperature": 39.2, "sbp": 95, "map": 64, "spo2": 92}


def past_stays(numbers, urea_factor=1):
    """Simulated stays of three hours, a third of them sick, and their outcomes."""
    messages, outcomes = [], []
    for number in numbers:
        chance, stay, sick = random.Random(number), f"past-{number}", number % 3 == 0

        def at(hour):
            return (START + timedelta(hours=hour)).isoformat()

        messages.append(admit(stay, time=at(0), simulated=True))
        for hour in (0.5, 1.5, 2.5):
            values = (SICK if sick else WELL) | {"heart_rate": chance.randint(70, 100) + 25 * sick}
            values["bun"] = urea_factor * chance.uniform(14, 26)
            messages.append(observe(stay, **values) | {"time": at(hour)})
        messages.append({"type": "discharge", "stay": stay, "time": at(3)})
        septic = int(chance.random() < (0.75 if sick else 0.1))
        outcomes.append({"stay": stay, "name": "sepsis", "value": septic, "time": at(4)})
    return messages, outcomes


def sepsis_health(client):
    return client.get("/v1/models").json()["forecasts"][0]


@pytest.fixture
def server(tmp_path):
    with ServerProcess(tmp_path) as running:
        yield running


def test_a_candidate_runs_unseen_is_promoted_and_rolled_back_across_a_kill(server, tmp_path):
    client, bundle = server.client(), candidate_bundle()
    candidate = bundle.manifest.version
    send(client, admit("s", minutes=-300), *(observe("s", -m, **SICK) for m in (250, 130, 10)))
    before = sepsis_figure(client, "s")
    alerts = {alert["id"] for alert in client.get("/v1/alerts?stay=s").json()}
    assert before["model"] == SHIPPED and alerts
    assert decide(client, "promote", candidate).status_code == 409

    bundle.write(tmp_path / "candidate", "")
    words = ["shadow", str(tmp_path / "candidate"), "--to", server.url, "--token", server.token()]
    assert "runs in shadow" in CliRunner().invoke(app, words).output
    numbers = iter(range(1000))

    def compared():
        send(client, *past_stays([number := next(numbers)])[0])
        assert candidate not in client.get(f"/v1/stays/past-{number}").text
        return sepsis_health(client)["agreement"]

    assert eventually(compared)["shadow"]["model"] == candidate
    assert candidate not in client.get("/v1/stays").text + client.get("/v1/explanations/s").text

    assert decide(server.client("clinician"), "promote", candidate).status_code == 403
    assert decide(client, "promote", "another").status_code == 409
    assert decide(client, "promote", candidate).status_code == 200
    eventually(lambda: sepsis_figure(client, "s")["model"] == candidate)
    promoted = sepsis_figure(client, "s")
    assert promoted["status"] == "ok" and promoted["value"] != before["value"]

    server.kill()
    server.start()
    eventually(lambda: sepsis_figure(client, "s") == promoted)
    assert decide(client, "roll_back", candidate).status_code == 200
    eventually(lambda: sepsis_figure(client, "s") == before)
    assert alerts <= {alert["id"] for alert in client.get("/v1/alerts?stay=s").json()}
    changes = client.get("/v1/models").json()["changes"]
    assert [change["action"] for change in changes] == ["roll_back", "promote", "shadow"]

    bundle.files["trees.ubj"] += b"!"
    assert "damaged" in offer(client, bundle).json()["detail"]
    assert offer(client, load_bundles()["sepsis"]).status_code == 409


@pytest.mark.browser
def test_an_admin_sees_drift_and_accepts_a_recalibration(server, tmp_path):
    client = server.client()
    messages, outcomes = past_stays(range(150))
    send(client, *messages)
    untimed = {"stay": "past-0", "name": "sepsis", "value": 1}
    assert "needs a time" in client.post("/v1/outcomes", json=[untimed]).json()["detail"]
    assert server.client("display").get("/v1/models").status_code == 403
    stranger = outcomes[0] | {"stay": "nobody"}
    receipt = server.client("ingest").post("/v1/outcomes", json=[*outcomes, stranger]).json()
    assert receipt == {"recorded": 150, "unknown_stays": ["nobody"]}
    send(client, *past_stays(range(150, 210), urea_factor=1 / 2.801)[0])

    found = sepsis_health(client)
    assert found["review"]["active"]["cases"] == sum(outcome["value"] for outcome in outcomes)
    assert found["slot"]["active"] == found["slot"]["configured"]  # proposed, and no more
    metrics = client.get("/metrics").text
    labels = f'{{forecast="sepsis_6h",model="{SHIPPED}",role="active"}}'
    assert f"wardwatch_model_recalibration_proposed{labels} 1.0" in metrics
    assert 'wardwatch_drift_alarms{aspect="value",signal="bun"} 1.0' in metrics
    assert 'signal="heart_rate"' not in metrics

    send(client, admit("real"), observe("real", **SICK))
    refused = decide(client, "recalibrate", found["review"]["proposal"]["id"])
    assert "simulated stays" in refused.json()["detail"]
    send(client, admit("real") | {"type": "discharge", "time": observe("real")["time"]})
    send(client, admit("s", simulated=True), observe("s", **SICK))
    before = sepsis_figure(client, "s")

    with chromium() as browser:
        screens = Screens(browser)
        page = screens.open(server, role="admin", name="admin-1", size=(1280, 1100))
        page.get_by_role("link", name="Model health").click()
        alarm = page.get_by_role("listitem").filter(has_text="Urea nitrogen: fallen")
        expect(alarm).to_contain_text("Has its unit or its method changed?")
        page.screenshot(path=tmp_path / "health.png")
        for button in (page.get_by_role("button", name="Accept"), alarm.get_by_role("button")):
            button.click()
            page.get_by_role("button", name="Confirm").click()
            expect(button).to_have_count(0)
        expect(page.get_by_role("region", name="Changes")).to_contain_text("admin-1")
        assert not screens.errors

    def recalibrated():
        send(client, observe("s", **SICK))
        return sepsis_figure(client, "s")["value"] > 2 * before["value"]

    eventually(recalibrated)
    assert sepsis_figure(client, "s")["flagged"] == before["flagged"]
    proposed = found["review"]["proposal"]["calibration"]
    assert sepsis_health(client)["slot"]["active"] == proposed
