"""Who each stay was, and choosing some of them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, timedelta
from pathlib import Path
from typing import Any

import numpy as np

from wardwatch.clinical.messages import Admit, Details, Message, Observe
from wardwatch.models.bundle import Bundle
from wardwatch.models.catalogue import SHIPPED
from wardwatch.models.roster import ROSTER, fingerprint, read_roster
from wardwatch.simulator.history import History
from wardwatch.stream.monitor.patients import given_details
from wardwatch.validation.training.splits import part_of

ARRIVAL = timedelta(hours=6)  # support begun later would sort patients by what befell them
# The most that a patient had, and the value of each concept above which it counts.
SUPPORT = {
    "Invasive ventilation": {"invasive_ventilation": 0},
    "Non-invasive or high-flow": {"noninvasive_ventilation": 0, "high_flow": 0},
    "Oxygen": {"o2_flow": 0, "on_oxygen": 0, "fio2": 21},
}
_ABOVE = {code: least for codes in SUPPORT.values() for code, least in codes.items()}


def describe(admit: Admit, messages: Sequence[Message], recorded: Counter[str]) -> dict[str, Any]:
    """A stay's row in a cohort. Its concepts are counted in `recorded`."""
    details: dict[str, Any] = {}
    codes, given, antibiotic = set(), set(), np.nan
    for message in messages:
        if isinstance(message, Details):
            details |= given_details(message)
        elif isinstance(message, Observe):
            codes |= (present := {value.code for value in message.values})
            if not present.isdisjoint(_ABOVE) and message.time <= admit.time + ARRIVAL:
                given |= {v.code for v in message.values if v.value > _ABOVE.get(v.code, np.inf)}
            if "antibiotic" in present:
                antibiotic = np.fmin(antibiotic, (message.time - admit.time).total_seconds() / 3600)
    recorded.update(codes)
    return {
        "stay": admit.stay,
        "patient": f"patient {patient}" if (patient := details.get("patient")) else admit.stay,
        "fingerprint": fingerprint(admit),
        "admitted": admit.time.timestamp(),
        "age": float(details.get("age", np.nan)),
        **{name: details.get(name) or "" for name in ("sex", "race", "hospital")},
        "unit": admit.ward or details.get("ward") or "",
        "support": next((n for n, c in SUPPORT.items() if given & c.keys()), "None recorded"),
        "pneumonia": bool(details.get("pneumonia")),
        "antibiotic": float(antibiotic),  # the hour of the first
    }


def rosters(models: Path | None) -> dict[str, frozenset[bytes]]:
    """The stays that each model learnt from, by its version, for the bundles that say."""
    found = (f for home in (SHIPPED, models) if home for f in home.glob(f"**/{ROSTER}"))
    return {
        Bundle.read(file.parent).manifest.version: read_roster(file.parent) or frozenset()
        for file in found
    }


@dataclass(frozen=True)
class Choice:
    """Which stays to use. Dates are of the admission, in UTC, and include their ends."""

    parts: Sequence[str] = ()
    since: date | None = None
    until: date | None = None
    hospitals: Sequence[str] = ()
    unseen: bool = False

    def of(
        self, histories: Iterable[History], learnt: Iterable[frozenset[bytes]]
    ) -> Iterator[History]:
        left_out = frozenset[bytes]().union(*learnt if self.unseen else ())
        return (history for history in histories if self._takes(history, left_out))

    @property
    def words(self) -> list[str]:
        said = {
            f"patients of the {' or '.join(self.parts)} part": self.parts,
            f"admitted from {self.since}": self.since,
            f"admitted until {self.until}": self.until,
            f"hospital {' or '.join(self.hospitals)}": self.hospitals,
            "stays that no model learnt from": self.unseen,
        }
        return [words for words, chosen in said.items() if chosen]

    def _takes(self, history: History, left_out: frozenset[bytes]) -> bool:
        if not self.words or not history.messages:  # the latter holds rows that were set aside
            return True
        first = min(message.time for message in history.messages)
        admits = (m for m in history.messages if isinstance(m, Admit))
        admit = next(admits, Admit(stay=history.stay, time=first))
        day = admit.time.astimezone(UTC).date()
        return (
            (not self.parts or part_of(history) in self.parts)
            and (self.since or day) <= day <= (self.until or day)
            and (not self.hospitals or admit.hospital in self.hospitals)
            and fingerprint(admit) not in left_out
        )
