"""What can befall a running server's data folder."""

import stat

import psutil
import pytest

from tests.support.server import ServerProcess, admit, eventually, frames, observe, send
from wardwatch.errors import WardwatchError


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with ServerProcess(tmp_path_factory.mktemp("folder")) as server:
        yield server


def test_a_second_server_is_turned_away(server):
    with pytest.raises(WardwatchError, match="another server is using"):
        server.command("serve", "--port", "0")
    assert server.client().get("/readyz").status_code == 200


def test_files_are_private_and_hold_no_token(server):
    secret = server.token()
    for path in (server.data_dir, *server.data_dir.iterdir()):
        assert not stat.S_IMODE(path.stat().st_mode) & 0o077, path
        assert path.is_dir() or secret.encode() not in path.read_bytes()


def test_a_backup_of_a_running_server_restores(server, tmp_path):
    client = server.client()
    send(client, admit("kept"), observe("kept", heart_rate=150))
    (alert,) = client.get("/v1/alerts?stay=kept").json()
    client.post(f"/v1/alerts/{alert['id']}/acknowledge", json={"reason": "treating"})
    server.command("backup", str(tmp_path / "data"))
    with pytest.raises(WardwatchError, match="not empty"):
        server.command("backup", str(tmp_path / "data"))
    with ServerProcess(tmp_path) as restored:
        copy = client.get(f"{restored.url}/v1/stays/kept").json()  # with the old token
        assert copy == client.get("/v1/stays/kept").json()
        assert copy["alerts"][0]["state"] == "acknowledged"
        assert copy["audit"]


@pytest.mark.skipif(not psutil.LINUX, reason="limits another process's files")
def test_a_full_disk_is_announced_and_monitoring_resumes_by_itself(server):
    client, socket, process = server.client(), server.socket(), psutil.Process(server.pid)
    send(client, admit("full"), observe("full", spo2=97))
    refused = observe("full", heart_rate=150)
    process.rlimit(psutil.RLIMIT_FSIZE, (4096, psutil.RLIM_INFINITY))
    try:
        response = client.post("/v1/events", json=[refused])
        assert (response.status_code, response.headers["Retry-After"]) == (503, "1")
        assert "cannot write to the data folder" in response.json()["detail"]
        assert client.get("/readyz").status_code == 503
        assert next(beat for beat in frames(socket, "heartbeat") if not beat["live"])["problems"]
        assert list(client.get("/v1/stays/full").json()["readings"]) == ["spo2"]
    finally:
        process.rlimit(psutil.RLIMIT_FSIZE, (psutil.RLIM_INFINITY, psutil.RLIM_INFINITY))
    eventually(lambda: client.get("/readyz").status_code == 200)
    send(client, refused)
    assert [a["kind"] for a in client.get("/v1/alerts?stay=full").json()] == ["heart_rate_high"]
    assert "monitoring has resumed" in server.output()
