"""Who is trained on, who tunes, and who is kept for the test."""

from typing import Literal

import xxhash

from wardwatch.clinical.messages import Admit
from wardwatch.simulator.history import History

Part = Literal["train", "tune", "test"]
TEST_PERCENT, TUNE_PERCENT = 20, 12


def part_of(history: History) -> Part:
    """By a hash of the patient's id, or of the stay's where there is none.

    A patient's part is thus the same in every run, whoever else is in the data.
    """
    admit = next((m for m in history.messages if isinstance(m, Admit)), None)
    key = admit.patient if admit and admit.patient else history.stay
    bucket = xxhash.xxh3_64_intdigest(key.encode()) % 100
    if bucket < TEST_PERCENT:
        return "test"
    return "tune" if bucket < TEST_PERCENT + TUNE_PERCENT else "train"
