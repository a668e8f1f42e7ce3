"""Synthetic stays whose first hours give away who will be septic, and when."""

import random
from pathlib import Path

from tests.support.bedside import admit, at, observe
from wardwatch.clinical.messages import Discharge
from wardwatch.simulator.history import History, Outcome
from wardwatch.validation.training.run import Run


def stay(name, onset=None, left=30, chance=None, ventilated=False, **details):
    """Charted every 3 h for 30 h. The pulse rises before an onset, and fever shows all along."""
    chance = chance or random.Random(name)
    messages = [admit(name, **details)]
    if ventilated:
        messages.append(observe(0, name, invasive_ventilation=1))
    for hour in range(3, min(int(left), 30) + 1, 3):
        soon = onset is not None and hour >= onset - 6
        vitals = {
            "heart_rate": chance.gauss(80 + 30 * soon, 8),
            "temperature": chance.gauss(36.8 + 0.6 * (onset is not None), 0.3),
            "resp_rate": chance.gauss(17, 2),
            "sbp": chance.gauss(120, 10),
        }
        messages.append(observe(60 * hour, name, **vitals))
    messages.append(Discharge(stay=name, time=at(60 * left)))
    onset_time = None if onset is None else at(60 * onset)
    return History(name, messages, [Outcome(name, "sepsis", onset is not None, onset_time)])


def unit(stays, last_onset, longest):
    """Half are septic by `last_onset`. Every other stay is in hospital A, and ventilated."""
    chance, histories = random.Random(0), []
    for number in range(stays):
        onset = chance.uniform(6, last_onset) if chance.random() < 0.5 else None
        left = chance.uniform(26, longest) if onset is None else onset + 3
        details = {"hospital": "AB"[number % 2], "ventilated": number % 2 == 0}
        histories.append(stay(f"s{number}", onset, left, chance, **details))
    return histories


def run_on(histories, out, **chosen):
    return Run([Path("unit")], lambda _: iter(histories), out, chosen=chosen)
