"""What a reader is asked for, and what it gives back."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from zoneinfo import ZoneInfo

from wardwatch.errors import WardwatchError
from wardwatch.formats.mapping import Mapping
from wardwatch.simulator.history import History


@dataclass
class Histories(Iterator[History]):
    """Stays, read as they are asked for."""

    stays: Iterator[History]
    total: int | None = None  # None where counting would mean reading twice
    # Rows passed over because their code has no concept. It is whole once the stays are read.
    unmapped: Counter[str] = field(default_factory=Counter)

    def __next__(self) -> History:
        return next(self.stays)


@dataclass(frozen=True)
class Request:
    path: Path
    stays: Collection[str] | None = None
    limit: int | None = None
    timezone: ZoneInfo | None = None
    mapping: Mapping = field(default_factory=Mapping)
    eicu: Path | None = None

    def select(self, available: Iterable[str]) -> list[str]:
        """The stays to read, of those that a data set lists."""
        chosen = [s for s in dict.fromkeys(available) if self.stays is None or s in self.stays]
        self._check_found(chosen)
        return chosen[: self.limit]

    def sift(self, histories: Iterable[History], total: int | None = None) -> Histories:
        """The stays asked for, of a source that has no list of them."""
        counts = [total if self.stays is None else len(self.stays), self.limit]
        wanted = histories if self.stays is None else self._named(histories, self.stays)
        return Histories(
            islice(wanted, self.limit), min((n for n in counts if n is not None), default=None)
        )

    def _named(self, histories: Iterable[History], stays: Collection[str]) -> Iterator[History]:
        found = set()
        for history in histories:
            if history.stay in stays:
                found.add(history.stay)
                yield history
                if len(found) == len(stays):
                    return
        self._check_found(found)

    def _check_found(self, found: Collection[str]) -> None:
        if missing := sorted(set(self.stays or ()) - set(found)):
            raise WardwatchError(f"{self.path} has no stay {', '.join(missing[:10])}")
