"""The real server on loopback, with a throwaway data folder and a synthetic ward playing in."""

import asyncio
import socket
from collections.abc import Callable
from tempfile import TemporaryDirectory
from urllib.parse import quote

import httpx

from wardwatch.api.config import Config, Server
from wardwatch.api.server import serving
from wardwatch.simulator.sender import HttpSender
from wardwatch.simulator.synthetic.player import WardPlayer
from wardwatch.stream.tasks import beside


async def demonstrate(player: WardPlayer, port: int, show_link: Callable[[str], None]) -> None:
    """Until cancelled. `show_link` is called once the ward's history is in."""
    with TemporaryDirectory(prefix="wardwatch-demo-") as folder:
        config = Config(server=Server(data_dir=folder, port=port if _is_free(port) else 0))
        async with serving(config) as served:
            feed = await served.station.tokens.create("ingest", "synthetic-ward")
            nurse = await served.station.tokens.create("clinician", "nurse-1")

            def caught_up() -> None:
                _acknowledge_all(served.url, nurse)
                show_link(f"{served.url}/#token={quote(nurse)}")

            def play() -> None:
                with HttpSender(served.url, feed) as send:
                    player.play(send, caught_up)

            async with beside(asyncio.to_thread(play), stop=player.stop.set):
                await served.wait()


def _is_free(port: int) -> bool:
    try:
        socket.create_server((Server().host, port)).close()
    except OSError:
        return False
    return True


def _acknowledge_all(url: str, token: str) -> None:
    """Play the previous shift, so that the visitor's first unanswered alert is a new one."""
    headers = {"Authorization": f"Bearer {token}"}
    with httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False) as client:
        for alert in client.get("/v1/alerts?open=true").raise_for_status().json():
            path = f"/v1/alerts/{quote(alert['id'])}/acknowledge"
            client.post(path, json={"reason": "doctor_informed"}).raise_for_status()
