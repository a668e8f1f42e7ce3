import json
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.histories import utc
from wardwatch.clinical.messages import Admit, Discharge, Observe, Tick, Value
from wardwatch.errors import WardwatchError
from wardwatch.simulator import playback
from wardwatch.simulator.playback import play, play_cues, side_by_side
from wardwatch.simulator.sender import HttpSender

START = utc(2180, 1, 1)


def pulse(stay, time):
    return Observe(stay=stay, time=time, values=[Value("heart_rate", 80)])


def stay(name, hours, start=START, discharged=True):
    readings = [pulse(name, start + timedelta(hours=hour)) for hour in range(hours + 1)]
    end = [Discharge(stay=name, time=readings[-1].time)] if discharged else []
    return [Admit(stay=name, time=start, simulated=True), *readings, *end]


@given(st.lists(st.tuples(st.integers(0, 9), st.booleans()), max_size=12), st.integers(1, 4))
def test_no_two_patients_share_a_bed_and_each_keeps_its_own_times(lengths, beds):
    stays = [
        stay(str(n), hours, START - timedelta(days=400 * n), discharged)
        for n, (hours, discharged) in enumerate(lengths)
    ]
    cues = list(side_by_side(stays, beds))
    assert [cue.at for cue in cues] == sorted(cue.at for cue in cues)
    occupied = {}
    for _, message, _ in cues:
        if isinstance(message, Admit):
            assert message.bed not in occupied.values()
            occupied[message.stay] = message.bed
        elif isinstance(message, Discharge):
            del occupied[message.stay]
    for messages in stays:
        own = [cue for cue in cues if cue.message.stay == messages[0].stay]
        assert [cue.message for cue in own[1:]] == messages[1:]
        assert own[-1].at - own[0].at == (messages[-1].time - messages[0].time).total_seconds()


def test_a_freed_bed_takes_the_next_stay():
    cues = side_by_side([stay("a", 5), stay("b", 2), stay("c", 1)], beds=2, ward="West")
    admitted = [(m.stay, m.ward, m.bed, at / 3600) for at, m, _ in cues if isinstance(m, Admit)]
    assert admitted == [("a", "West", "1", 0), ("b", "West", "2", 0), ("c", "West", "2", 2)]


def test_nobody_waits_for_a_reading_dated_a_year_ahead():
    messages = [*stay("a", 1, discharged=False), pulse("a", START + timedelta(days=365))]
    assert [cue.at for cue in side_by_side([messages])][-2:] == [3600, 3600]


def test_a_waiting_stay_is_told_its_own_time_and_never_ahead_of_a_message(monkeypatch):
    monkeypatch.setattr(playback, "TICK_SECONDS", 0.01)
    sent, stop, elsewhen = [], threading.Event(), utc(2001, 1, 1)

    def send(messages):
        sent.extend(messages)
        if sum(isinstance(message, Tick) for message in sent) >= 6:
            stop.set()

    stays = [stay("a", 99), stay("b", 99, elsewhen), stay("gone", 0)]
    play_cues(side_by_side(stays), send, speed=60, stop=stop)
    assert {message.stay for message in sent if isinstance(message, Tick)} == {"a", "b"}
    for name, start in (("a", START), ("b", elsewhen)):
        times = [message.time for message in sent if message.stay == name]
        assert times == sorted(times)
        assert start < times[-1] < start + timedelta(hours=99)


def test_the_past_goes_at_once_in_batches_that_are_safe_to_repeat():
    batches, messages = [], stay("a", 700)
    play(messages, batches.append, speed=1, start=messages[-1].time)
    assert [message for batch in batches for message in batch] == messages
    assert max(map(len, batches)) <= 256


@pytest.fixture
def server():
    """Answers with each of `script` in turn, then 202. For None it hangs up."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if status := httpd.script.pop(0) if httpd.script else 202:
                httpd.taken += body if status == 202 else []
                self.send_response(status)
                self.end_headers()
                self.wfile.write(b"{}")

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as httpd:
        httpd.script, httpd.taken, httpd.url = [], [], f"http://127.0.0.1:{httpd.server_port}"
        threading.Thread(target=httpd.serve_forever, args=(0.01,)).start()
        yield httpd
        httpd.shutdown()


@pytest.mark.parametrize("script", [[429, 503], [None], [413]])
def test_the_sender_loses_and_reorders_nothing(server, script):
    server.script = script
    with HttpSender(server.url, "secret", first_patience=60) as send:
        send(stay("a", 1))
    assert [message["type"] for message in server.taken] == [
        "admit",
        "observe",
        "observe",
        "discharge",
    ]


@pytest.mark.parametrize(("status", "complaint"), [(401, "WARDWATCH_TOKEN"), (503, "answers 503")])
def test_the_sender_says_why_it_gives_up(server, status, complaint):
    server.script = [status] * 9
    with (
        HttpSender(server.url, None, patience=0) as send,
        pytest.raises(WardwatchError, match=complaint),
    ):
        send(stay("a", 1))
