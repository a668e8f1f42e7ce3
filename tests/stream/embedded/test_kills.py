"""`kill -9` at random moments under load. WARDWATCH_KILLS sets how many times."""

import json
import os
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest
from websockets.exceptions import WebSocketException

from tests.support.server import ServerProcess, admit, eventually, message, observe
from wardwatch.api.config import load_config
from wardwatch.models.catalogue import load_forecasters
from wardwatch.stream.embedded.log import Log
from wardwatch.stream.monitor import Monitor
from wardwatch.stream.records import Alert, Hour
from wardwatch.stream.view import View

KILLS = int(os.environ.get("WARDWATCH_KILLS", "3"))
# Alerts come and go with every reading, and checkpoints are always being written.
CONFIG = """
[server]
checkpoint_seconds = 0.5
[rules]
persist_seconds = 0
settle_minutes = { heart_rate_high = 0, spo2_low = 0, news2 = 0 }
"""


def keep_sending(client, sender, confirmed, stop):
    chance, sent = random.Random(sender), 0
    stays = [f"{sender}-{n}" for n in range(20)]
    batch = [admit(stay, minutes=-59.9) for stay in stays]
    while not stop.is_set():
        for each in batch:
            each.setdefault("id", f"{sender}/{(sent := sent + 1)}")
        try:
            assert client.post("/v1/events", json=batch).status_code == 202
        except httpx.TransportError:
            stop.wait(0.1)
            continue
        confirmed.update(each["id"] for each in batch)
        batch = [
            observe(
                stay,
                heart_rate=chance.choice([80] * 9 + [150]),
                spo2=chance.choice([97] * 9 + [80]),
            )
            for stay in stays
        ]
        if chance.random() < 0.2:
            batch.append(message("discharge", stays.pop(0)))
            stays.append(f"{sender}-{sent}")
            batch.append(admit(stays[-1], minutes=-59.95))
        stop.wait(0.02)


def keep_watching(server, seen, stop):
    cursor = ""
    while not stop.is_set():
        with (
            suppress(OSError, WebSocketException),
            server.socket(query=f"cursor={cursor}") as socket,
        ):
            while not stop.is_set():
                frame = json.loads(socket.recv())
                cursor = frame.get("cursor", cursor)
                if frame["type"] in ("changes", "missed"):
                    seen += [(alert["id"], alert["seq"]) for alert in frame["alerts"]]
        stop.wait(0.1)


@pytest.mark.timeout(200 + 30 * KILLS)
def test_nothing_confirmed_is_lost_and_no_alert_is_missing_or_doubled(tmp_path):
    chance, confirmed, seen = random.Random(0), set(), []
    stop_sending, stop_watching = threading.Event(), threading.Event()
    with ServerProcess(tmp_path, config=CONFIG) as server, ThreadPoolExecutor() as threads:
        clients = [server.client() for _ in range(3)]
        senders = [
            threads.submit(keep_sending, c, n, confirmed, stop_sending)
            for n, c in enumerate(clients)
        ]
        watcher = threads.submit(keep_watching, server, seen, stop_watching)
        try:
            for kill in range(KILLS):
                so_far = len(confirmed)
                eventually(lambda so_far=so_far: len(confirmed) > so_far + 100)
                time.sleep(chance.uniform(0, 2))
                server.kill()
                if kill % 5 == 4:  # and again, while it starts or recovers
                    server.launch()
                    time.sleep(chance.uniform(1, 4))
                    server.kill()
                server.start()
            stop_sending.set()
            for sender in senders:
                sender.result()
            count = len(View(server.data_dir / "view.db").changes(limit=10**9))
            eventually(lambda: len(seen) >= count)
        finally:
            stop_sending.set()
            stop_watching.set()
        watcher.result()
        assert server.stop() == 0

    entries = [entry for batch in Log(server.data_dir).read() for entry in batch]
    assert confirmed <= {getattr(entry.message, "id", None) for entry in entries}
    unbroken = Monitor(load_forecasters(), load_config(server.config_file).rulebook)
    expected = unbroken.published(unbroken.step(entries))
    view = View(server.data_dir / "view.db")
    stored = [change.alert for change in view.changes(limit=10**9)]

    def essence(records):
        return sorted((r.id, r.seq, r.state, r.time) for r in records if isinstance(r, Alert))

    assert len(stored) > 20 * KILLS
    assert essence(stored) == essence(expected)
    assert sorted(seen) == sorted((alert.id, alert.seq) for alert in stored[: len(seen)])
    hours = {(r.stay, r.hour) for r in expected if isinstance(r, Hour)}
    assert hours == {(h.stay, h.hour) for stay in dict(hours) for h in view.hours(stay)}
    print(f"{KILLS} kills, {len(confirmed):,} messages confirmed, {len(stored):,} alert changes")
