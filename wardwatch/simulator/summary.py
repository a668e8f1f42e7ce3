"""What a run used and what it set aside."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from wardwatch.clinical.messages import Correct, Message, Observe, Rejection
from wardwatch.simulator.history import History, timeline


@dataclass
class Summary:
    stays: int = 0
    hours: int = 0
    values: int = 0  # that were used
    alerts: int = 0
    set_aside: Counter[str] = field(default_factory=Counter)  # by cause
    examples: dict[str, Rejection] = field(default_factory=dict)  # the first of each cause
    unknown_codes: Counter[str] = field(default_factory=Counter)

    def add(self, other: "Summary") -> None:
        for count in ("stays", "hours", "values", "alerts", "set_aside", "unknown_codes"):
            setattr(self, count, getattr(self, count) + getattr(other, count))
        self.examples = other.examples | self.examples

    def note(self, rejected: Iterable[Rejection], counted_as_used: bool = False) -> None:
        for rejection in rejected:
            self.set_aside[rejection.cause] += 1
            self.examples.setdefault(rejection.cause, rejection)
            self.values -= counted_as_used and rejection.code is not None
            if rejection.cause == "unknown_code":
                self.unknown_codes[rejection.code or ""] += 1


def timelines(
    histories: Iterable[History],
    summary: Summary,
    on_rejected: Callable[[list[Rejection]], object] = lambda rejected: None,
) -> Iterator[list[Message]]:
    """Each stay's timeline, counted in the summary."""
    for history in histories:
        rejected: list[Rejection] = []
        messages = timeline(history, rejected)
        summary.note(rejected)
        on_rejected(rejected)
        if messages:
            summary.stays += 1
            summary.values += sum(
                len(m.values) for m in messages if isinstance(m, Observe | Correct)
            )
            yield messages
