"""One stay's past, as every reader gives it."""

from dataclasses import dataclass, field
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from wardwatch.clinical.intake import clean
from wardwatch.clinical.messages import Admit, Correct, Discharge, Message, Rejection, Tick

_RANK: dict[type, int] = {Admit: 0, Correct: 2, Discharge: 3}  # among messages known at once


class Outcome(Struct):
    """What happened in the end. It is for validation, and never reaches the monitor."""

    stay: str
    name: str  # `sepsis`, `hospital_death`, `blood_culture`, ...
    value: float  # 1 if it happened, 0 if it is known not to have
    time: datetime | None = None  # the onset, the death, the draw


@dataclass
class History:
    """A stay's messages as read: in any order, and not yet cleaned."""

    stay: str
    messages: list[Message]
    outcomes: list[Outcome] = field(default_factory=list)
    rejected: list[Rejection] = field(default_factory=list)  # rows that made no message


def timeline(history: History, rejected: list[Rejection]) -> list[Message]:
    """The stay's cleaned messages in the order they became known, admitted as simulated.

    Results from before the admission are released with it. What cannot be used joins `rejected`.
    """
    rejected += history.rejected
    messages = [m for m in (clean(m, rejected) for m in history.messages) if m is not None]
    admissions = [m for m in messages if isinstance(m, Admit)]
    if not admissions and messages:
        admissions = [Admit(stay=history.stay, time=min(m.time for m in messages))]
        messages += admissions
    if not admissions:
        return []
    start = min(map(released, admissions))
    for position, message in enumerate(messages):
        if isinstance(message, Admit):
            messages[position] = replace(message, simulated=True)
        elif released(message) < start and not isinstance(message, Tick):
            messages[position] = replace(message, known=start)
    return sorted(messages, key=lambda m: (max(released(m), start), _RANK.get(type(m), 1)))


def released(message: Message) -> datetime:
    """When a replay hands a message over: the later of when it happened and when it was known."""
    known = None if isinstance(message, Tick) else message.known
    return message.time if known is None or known < message.time else known
