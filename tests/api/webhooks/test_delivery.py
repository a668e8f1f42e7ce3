"""A real server, and a local receiver that verifies every signature."""

import ssl
import subprocess
import sys
import threading

import pytest
import trustme
from fhir.resources.R4B.riskassessment import RiskAssessment

from tests.support.receiver import SECRET, Receiver
from tests.support.server import ServerProcess, admit, eventually, message, observe, send
from wardwatch.api.config import load_config
from wardwatch.errors import WardwatchError

pytestmark = pytest.mark.webhook


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver
    assert receiver.forged == 0


def alarm(client, stay, **details):
    send(client, admit(stay, patient=f"mrn-{stay}", **details), observe(stay, potassium=7))


def pairs(alerts):
    return {(alert["id"], alert["seq"]) for alert in alerts}


def heard(receiver, path):
    return sorted((alert["stay"], alert["change"]) for alert in receiver.alerts(path))


def command(folder, config, *words):
    (folder / "w.toml").write_text(config)
    program = [sys.executable, "-m", "wardwatch", "webhook", *words, "--config", folder / "w.toml"]
    return subprocess.run(program, capture_output=True, text=True)


def test_every_alert_arrives_in_order_through_outages_and_kill_9(tmp_path, receiver):
    stays = [f"s{n}" for n in range(30)]
    with ServerProcess(tmp_path, config=receiver.config()) as server:
        client = server.client()
        for stay in stays[:10]:
            alarm(client, stay)
        eventually(receiver.taken)
        receiver.down()
        for stay in stays[10:20]:
            alarm(client, stay)
        send(client, *(message("transfer", stay, ward="B", bed="2") for stay in stays[:20]))
        server.kill()
        receiver.answer = lambda call: (503, 500, 204)[len(receiver.calls) % 3]
        receiver.up()
        client = server.start().client()
        for stay in stays[20:]:
            alarm(client, stay)
        send(client, *(message("discharge", stay) for stay in stays))
        server.kill()
        receiver.answer = lambda call: 204
        client = server.start().client()
        made = [c for stay in stays for c in client.get(f"/v1/stays/{stay}").json()["changes"]]
        assert len(made) == 80
        eventually(lambda: pairs(receiver.alerts()) == pairs(made))
        eventually(lambda: client.get("/v1/webhooks").json()[0]["pending"] == 0)
        assert "mrn-" not in server.output() and SECRET not in server.output()
    assert len(receiver.taken()) == len(made)  # so a repeat kept its webhook-id
    for stay in stays:
        order = [alert["seq"] for alert in receiver.alerts() if alert["stay"] == stay]
        assert order == sorted(order)


def test_filters_shadow_wards_and_simulated_stays(tmp_path, receiver):
    config = "[wards.Trial]\nshadow = true\n" + "".join(
        [
            receiver.config("all", "/all"),
            receiver.config("training", "/training", simulated=True, changes=["raised"]),
            receiver.config("ward", "/ward", wards=["B"], identities=False),
            receiver.config("lactate", "/lactate", kinds=["lactate_high"], min_priority="high"),
            receiver.config("record", "/record", wards=["B"], format="fhir"),
        ]
    )
    with ServerProcess(tmp_path, config=config) as server:
        client = server.client()
        alarm(client, "shadow", ward="Trial")
        alarm(client, "simulated", simulated=True, minutes=-1)
        alarm(client, "a")
        alarm(client, "b", ward="B")
        send(client, message("transfer", "b", ward="C"), message("discharge", "b"))
        send(client, admit("c"), observe("c", lactate=5))
        counts = {"/all": 5, "/training": 4, "/ward": 3, "/lactate": 1, "/record": 3}
        eventually(lambda: all(len(receiver.taken(path)) >= n for path, n in counts.items()))
        assert client.get("/v1/alerts", params={"stay": "shadow"}).status_code == 200
        assert server.stop() == 0
    of_b = [("b", "moved"), ("b", "raised"), ("b", "resolved")]
    assert heard(receiver, "/all") == [("a", "raised"), *of_b, ("c", "raised")]
    assert heard(receiver, "/training") == [(s, "raised") for s in ("a", "b", "c", "simulated")]
    assert (heard(receiver, "/ward"), heard(receiver, "/lactate")) == (of_b, [("c", "raised")])
    assert {alert["patient"] for alert in receiver.alerts("/ward")} == {None}
    first = receiver.taken("/lactate")[0]
    assert (first["type"], first["timestamp"]) == ("alert.raised", first["data"]["time"])
    raised, _, ended = map(RiskAssessment.model_validate, receiver.taken("/record"))
    assert (raised.subject.identifier.value, raised.status, ended.status) == (
        "mrn-b",
        "final",
        "amended",
    )
    assert raised.id == ended.id and raised.prediction[0].qualitativeRisk.coding[0].code == "high"


def test_endpoints_that_hang_redirect_throttle_or_go_are_each_dealt_with(tmp_path, receiver):
    released = threading.Event()
    answers = {
        "/hangs": lambda: released.wait(120) and 204,
        "/moved": lambda: (307, {"location": f"{receiver.url}/elsewhere"}),
        "/busy": lambda: (429, {"retry-after": "3600"}),
        "/gone": lambda: 410,
        "/fine": lambda: 204,
    }
    receiver.answer = lambda call: answers[call.path]()
    config = "".join(receiver.config(path[1:], path, timeout_seconds=60) for path in answers)

    def tries(path):
        return [call for call in receiver.calls if call.path == path]

    with ServerProcess(tmp_path, config=config) as server:
        client = server.client()
        alarm(client, "first")
        eventually(lambda: len(tries("/moved")) >= 3)
        eventually(lambda: "webhook gone gets no alerts" in client.get("/readyz").text)
        for n in range(20):
            alarm(client, f"s{n}")
        eventually(lambda: len(receiver.taken("/fine")) == 21)
        assert [len(tries(path)) for path in ("/hangs", "/elsewhere", "/busy", "/gone")] == [
            0,
            0,
            1,
            1,
        ]
        assert len({call.headers["webhook-id"] for call in tries("/moved")[:3]}) == 1
        released.set()
        eventually(lambda: len(receiver.taken("/hangs")) == 21)
        server.stop()
        answers["/gone"] = lambda: 204
        client = server.start().client()
        assert client.get("/v1/webhooks").json()[3]["disabled"] and len(tries("/gone")) == 1
        assert client.post("/v1/webhooks/gone/resend").status_code == 202
        eventually(lambda: len(receiver.taken("/gone")) == 21)
        assert len(tries("/fine")) == 21


def test_what_expires_is_listed_and_can_be_resent_or_dismissed(tmp_path, receiver):
    receiver.answer = lambda call: 500
    with ServerProcess(tmp_path, config=receiver.config(expire_hours=0.001)) as server:
        client, failures = server.client(), "/v1/webhooks/pager/failures"
        alarm(client, "a")
        alarm(client, "b")
        eventually(lambda: len(client.get(failures).json()) == 2)
        server.kill()
        receiver.answer = lambda call: 204
        client = server.start().client()
        first, second = client.get(failures).json()
        assert (first["error"], first["alert"]["stay"]) == ("HTTP 500", "a")
        assert "webhook pager missed 2" in client.get("/readyz").text
        assert server.client("clinician").get(failures).status_code == 403
        assert client.post("/v1/webhooks/other/resend").status_code == 404
        assert client.delete(failures, params={"id": second["id"]}).json() == {"dismissed": 1}
        assert client.post("/v1/webhooks/pager/resend").json() == {"resent": 1}
        assert eventually(receiver.alerts) == [first["alert"]]
        eventually(lambda: client.get(failures).json() == [])


def test_the_test_command_signs_with_every_secret_and_checks_certificates(tmp_path):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    other = subprocess.check_output([sys.executable, "-m", "wardwatch", "webhook", "secret"])
    with Receiver(context) as receiver:
        config = receiver.config(
            "rotating", secret=[other.decode().strip(), SECRET], ca_file="ca.pem"
        )
        config += receiver.config("untrusted")
        config += receiver.config("forged", secret=other.decode().strip(), ca_file="ca.pem")
        done = command(tmp_path, config, "test")
        assert (done.returncode, command(tmp_path, config, "test", "rotating").returncode) == (1, 0)
    assert done.stdout.splitlines() == [
        "rotating: delivered, HTTP 204",
        "untrusted: failed, its certificate is not trusted (see ca_file)",
        "forged: failed, HTTP 401",
    ]
    assert [body["type"] for body in receiver.taken()] == ["webhook.test"] * 2


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"url": "http://pager.invalid/"}, "unencrypted"),
        ({"url": "pager"}, "https"),
        ({"kinds": ["sepsys"]}, "sepsys"),
        ({"ward": "A"}, "ward"),
        ({"secret": "whsec_c2hvcnQ="}, "24 to 64 bytes"),
        ({"secret": "env:NO_SUCH_WEBHOOK_SECRET"}, "NO_SUCH_WEBHOOK_SECRET"),
    ],
)
def test_a_bad_endpoint_is_refused_by_name(tmp_path, settings, named):
    (tmp_path / "w.toml").write_text(Receiver().config(**settings))
    with pytest.raises(WardwatchError, match=named):
        load_config(tmp_path / "w.toml").webhooks[0].signing_keys()
