import os
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager

import httpx
import pytest
from playwright.sync_api import expect

from tests.support.browser import Screens, chromium, tile
from tests.support.server import ServerProcess, eventually, free_port

DEMO = [sys.executable, "-m", "wardwatch", "demo"]


@contextmanager
def demo(*options, **environment):
    process = subprocess.Popen(
        [*DEMO, *options], stdout=subprocess.PIPE, text=True, env=os.environ | environment
    )
    with process:
        try:
            yield process
        finally:
            process.kill()


def link_of(process):
    return next(line.strip() for line in process.stdout if "#token=" in line)


@pytest.mark.browser
def test_the_link_shows_a_ward_with_forecasts_and_soon_a_new_alert():
    with chromium() as browser, demo("--port", "0", "--speed", "60") as process:
        screens = Screens(browser)
        page = screens.blank()
        page.goto(link_of(process))
        expect(page.locator(".tile", has_text="Simulated")).to_have_count(12)
        expect(tile(page, 1).locator("[data-figure=sepsis_6h]")).to_contain_text("%")
        expect(page.locator(".card[data-unanswered] [data-kind=lactate_high]")).to_be_visible()
        expect(tile(page, 5)).to_contain_text("No vital signs")
        assert not screens.errors
        process.terminate()
        process.wait()


def test_a_busy_port_is_no_obstacle_and_nothing_is_left_behind(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        with demo("--port", str(port), "--beds", "2", TMPDIR=str(tmp_path)) as process:
            url, token = link_of(process).split("/#token=")
            assert url.startswith("http://127.0.0.1:") and url != f"http://127.0.0.1:{port}"
            with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
                assert client.get("/v1/stays").status_code == 401
                stays = client.get("/v1/stays", headers={"Authorization": f"Bearer {token}"})
            assert len(stays.json()) == 2
            assert list(tmp_path.glob("wardwatch-*"))
            process.send_signal(signal.SIGINT)
            assert process.wait() == 0
    assert not list(tmp_path.glob("wardwatch-*"))


def test_it_plays_to_a_running_server_and_discharges_its_patients_when_stopped(tmp_path):
    with ServerProcess(tmp_path) as server:
        client, token = server.client(), server.token("ingest")
        with demo("--to", server.url, "--beds", "2", "--wards", "2", WARDWATCH_TOKEN=token) as run:
            assert "4 synthetic beds" in run.stdout.readline()
            first = client.get("/v1/stays").json()
            assert sorted(bed["ward"] for bed in first) == ["Ward A"] * 2 + ["Ward B"] * 2
            eventually(lambda: client.get("/v1/stays").json() != first)
            run.terminate()
            assert run.wait() == 0
        assert client.get("/v1/stays").json() == []


def test_a_server_that_is_not_there_is_named():
    url = f"http://127.0.0.1:{free_port()}"
    done = subprocess.run([*DEMO, "--to", url, "--beds", "1"], capture_output=True, text=True)
    assert done.returncode == 1
    assert f"cannot send to {url}" in done.stderr and "Traceback" not in done.stderr
