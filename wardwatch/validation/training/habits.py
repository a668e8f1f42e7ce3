"""The same patient, as a ward with other habits would have charted them."""

import random
from math import inf

from msgspec.structs import replace

from wardwatch.clinical.concepts import CONCEPTS, find_concept
from wardwatch.clinical.messages import Admit, Message, Observe
from wardwatch.simulator.history import History

_ALWAYS_CHARTED = ("heart_rate", "sbp", "spo2")


def thinned(history: History, every_hours: float) -> History:
    """Each bedside observation at most this often. Laboratory results are all kept."""
    due: dict[str, float] = {}
    messages: list[Message] = []
    for message in sorted(history.messages, key=lambda message: message.time):
        if isinstance(message, Observe):
            now, values = message.time.timestamp(), []
            for value in message.values:
                concept = find_concept(value.code)
                if concept and concept.kind in ("vital", "bedside"):
                    if now < due.get(concept.code, -inf):
                        continue
                    due[concept.code] = now + 3600 * every_hours
                values.append(value)
            message = replace(message, values=values)
        messages.append(message)
    return History(history.stay, messages, history.outcomes)


def elsewhere(history: History, chance: random.Random) -> History:
    """A copy under another name, charted less often or with whole channels missing."""
    if chance.random() < 0.5:
        history = thinned(history, chance.choice((2, 4, 4, 8)))
    absent = {code for code in CONCEPTS if chance.random() < 0.2} - set(_ALWAYS_CHARTED)
    stay = f"{history.stay}~elsewhere"
    messages: list[Message] = []
    for message in history.messages:
        if isinstance(message, Observe):
            message = replace(message, values=[v for v in message.values if v.code not in absent])
        elif isinstance(message, Admit):
            message = replace(message, hospital_admitted=None)
        messages.append(replace(message, stay=stay))
    return History(stay, messages, history.outcomes)
