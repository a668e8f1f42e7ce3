from uuid import uuid4

import msgspec
import pytest

from tests.support.browser import Screens, chromium
from tests.support.server import ServerProcess, admit, observe, send
from wardwatch.simulator.synthetic import synthetic_history

WELL = {
    "heart_rate": 72,
    "resp_rate": 16,
    "spo2": 98,
    "sbp": 124,
    "dbp": 72,
    "temperature": 36.8,
    "o2_flow": 0,
    "gcs": 15,
}


class Ward:
    """One test's own ward, so that tests can share a server."""

    def __init__(self, server, screens):
        self.name = f"Ward {uuid4().hex[:6]}"
        self.server, self.client, self._screens = server, server.client(), screens

    def stay(self, bed):
        return f"{self.name}/{bed}"

    def admit(self, bed, *, well=True, **fields):
        send(self.client, admit(self.stay(bed), ward=self.name, bed=str(bed), **fields))
        if well:
            self.observe(bed, minutes=-10, **WELL)

    def observe(self, bed, **values):
        send(self.client, observe(self.stay(bed), **values))

    def play(self, bed, course):
        """A synthetic stay's first 20 hours, of which the course takes the last 11."""
        history = synthetic_history(
            course, bed, hours=20, onset=9, stay=self.stay(bed), ward=self.name
        )
        send(self.client, *msgspec.to_builtins(history.messages[:-1]))

    def alerts(self, bed):
        return self.client.get("/v1/alerts", params={"stay": self.stay(bed)}).json()

    def screen(self, **options):
        return self._screens.open(self.server, self.name, **options)


# Not for the whole session: Playwright's event loop would be in the way of other tests' own.
@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    config = '[rules.priorities]\npotassium_low = "low"'  # no default rule is of low priority
    with ServerProcess(tmp_path_factory.mktemp("display"), config=config) as server:
        yield server


@pytest.fixture
def screens(browser):
    screens = Screens(browser)
    yield screens
    screens.close()
    assert not screens.errors


@pytest.fixture
def ward(server, screens):
    return Ward(server, screens)
