"""A real server process, and messages to send it."""

import json
import time
from datetime import UTC, datetime, timedelta

from wardwatch.validation.process import ServerProcess, free_port

__all__ = ["ServerProcess", "free_port"]  # for those who import them from here


def message(kind, stay, minutes=0.0, **fields):
    """A message timed `minutes` from now."""
    moment = datetime.now(UTC) + timedelta(minutes=minutes)
    return {"type": kind, "stay": stay, "time": moment.isoformat(), **fields}


def admit(stay, **fields):
    return message("admit", stay, **{"minutes": -60, "ward": "A", "bed": "1", "age": 70, **fields})


def observe(stay, minutes=0.0, **values):
    readings = [{"code": code, "value": value} for code, value in values.items()]
    return message("observe", stay, minutes, values=readings)


def send(client, *messages):
    response = client.post("/v1/events", json=messages)
    assert response.status_code == 202, response.text
    return response.json()


def eventually(check, seconds=60):
    """The first true value that `check` gives."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return value


def frames(socket, kind=None, seconds=60):
    """The websocket's frames, or those of one type, as they come."""
    deadline = time.monotonic() + seconds
    while True:
        frame = json.loads(socket.recv(max(deadline - time.monotonic(), 0)))
        if kind in (None, frame["type"]):
            yield frame


def alerting(client, stay, **details):
    """Admit a patient whose heart rate alerts, and give that alert."""
    send(client, admit(stay, **details), observe(stay, heart_rate=150))
    return client.get("/v1/alerts", params={"stay": stay}).json()[0]
