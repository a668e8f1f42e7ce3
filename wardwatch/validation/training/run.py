"""What `wardwatch train` hands to a forecast's `train(run)`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from wardwatch.simulator.history import History
from wardwatch.validation.training.splits import Part, part_of


@dataclass(frozen=True)
class Run:
    sources: Sequence[Path]
    read: Callable[[Path], Iterator[History]]
    out: Path  # the bundle's own folder
    seed: int = 0
    credit: str = ""  # for the data, in the manifest and the model card
    say: Callable[[str], None] = lambda text: None

    def histories(self, *parts: Part) -> Iterator[History]:
        """The stays of these parts, read afresh."""
        for source in self.sources:
            yield from (h for h in self.read(source) if h.stay and part_of(h) in parts)
