"""One server for all these tests. Each keeps to stays of its own."""

from uuid import uuid4

import pytest

from tests.support.server import ServerProcess

CONFIG = """
[server]
origins = ["https://wall.example"]
[wards.Trial]
shadow = true
"""


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with ServerProcess(tmp_path_factory.mktemp("routes"), config=CONFIG) as server:
        yield server
        assert "Traceback" not in server.output()
        assert "ERROR" not in server.output()


@pytest.fixture
def admin(server):
    return server.client()


@pytest.fixture
def stay():
    return f"stay-{uuid4().hex[:8]}"


@pytest.fixture
def ward():
    return f"ward-{uuid4().hex[:8]}"
