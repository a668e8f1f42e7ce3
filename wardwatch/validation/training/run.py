"""What `wardwatch train` hands to a forecast's `train(run)`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from wardwatch.clinical.messages import Admit
from wardwatch.models.bundle import Bundle
from wardwatch.models.roster import fingerprint, write_roster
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
    roster: set[bytes] = field(default_factory=set)

    def histories(self, *parts: Part) -> Iterator[History]:
        """The stays of these parts, read afresh."""
        for source in self.sources:
            for history in self.read(source):
                if history.stay and (part := part_of(history)) in parts:
                    if part != "test":
                        self.learn_from(history)
                    yield history

    def learn_from(self, history: History) -> None:
        """Note a stay that the model is trained or tuned on, so that validation can say so."""
        self.roster.update(fingerprint(m) for m in history.messages if isinstance(m, Admit))

    def write(self, bundle: Bundle, card: str) -> None:
        bundle.write(self.out, card)
        write_roster(self.out, self.roster)
