"""Finding what a correction corrects."""

from collections.abc import Iterable

from msgspec.structs import replace

from wardwatch.clinical.messages import Correct, Message, Observe


def fill_was(correct: Correct, earlier: Iterable[Message]) -> Correct:
    """The correction with `was` taken from the log's earlier messages, given in their order."""
    stood: dict[str, float | None] = {}
    for message in earlier:
        if isinstance(message, Observe | Correct) and (
            message.stay == correct.stay and message.time == correct.time
        ):
            stood.update((reading.code, reading.value) for reading in message.values)
    values = [replace(c, was=stood.get(c.code, c.was)) for c in correct.values]
    return replace(correct, values=values)
