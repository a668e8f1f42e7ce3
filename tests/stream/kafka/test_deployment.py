"""Workers follow an admin's changes to the models."""

import pytest

from tests.support.bedside import WELL
from tests.support.candidate import candidate_bundle, decide, offer, sepsis_figure
from tests.support.server import admit, eventually, observe, send

pytestmark = pytest.mark.kafka


def test_a_promotion_reaches_the_worker_and_its_successor_and_is_rolled_back(rig):
    worker, bundle = rig.add_worker(), candidate_bundle()
    candidate = bundle.manifest.version
    with rig.server() as server:
        client = server.client()
        send(client, admit("s", minutes=-300), *(observe("s", -m, **WELL) for m in (250, 130, 10)))
        rig.drained()
        eventually(lambda: "heart_rate" in client.get("/v1/stays/s").text)
        before = sepsis_figure(client, "s")
        assert offer(client, bundle).status_code == 200
        assert decide(client, "promote", candidate).status_code == 200
        eventually(lambda: sepsis_figure(client, "s")["model"] == candidate)

        worker.stop()
        rig.add_worker()
        send(client, admit("t"), observe("t", **WELL))
        rig.until(lambda: sepsis_figure(client, "t").get("model") == candidate, "a forecast")
        assert decide(client, "roll_back", candidate).status_code == 200
        eventually(lambda: sepsis_figure(client, "s") == before)
