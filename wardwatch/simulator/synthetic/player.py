"""Plays a synthetic ward against the clock."""

from collections.abc import Callable
from itertools import groupby
from threading import Event

from wardwatch.clinical.messages import Admit, Discharge, Message
from wardwatch.simulator.history import released
from wardwatch.simulator.playback import Send, play
from wardwatch.simulator.synthetic.ward import SyntheticWard


class WardPlayer:
    def __init__(self, ward: SyntheticWard, speed: float) -> None:
        self._ward, self._speed = ward, speed
        self._open: set[str] = set()
        self._clock = ward.start
        self.stop = Event()

    def play(self, send: Send, caught_up: Callable[[], object] = lambda: None) -> None:
        """Send the history at once, call `caught_up`, and send the rest as it falls due."""

        def send_and_note(messages: list[Message]) -> None:
            self._open.update(m.stay for m in messages if isinstance(m, Admit))
            self._clock = released(messages[-1])
            send(messages)
            self._open.difference_update(m.stay for m in messages if isinstance(m, Discharge))

        start = self._ward.start
        for live, messages in groupby(self._ward.messages(), lambda m: released(m) > start):
            if live:
                caught_up()
            play(
                messages, send_and_note, speed=self._speed, start=start, stop=self.stop, ticks=False
            )
            if self.stop.is_set():
                return

    def discharge_everyone(self, send: Send) -> None:
        """Nobody else will move these stays' clocks, so they would sit on the board for ever."""
        discharges = (Discharge(stay=stay, time=self._clock) for stay in sorted(self._open))
        play(discharges, send, speed=None)
