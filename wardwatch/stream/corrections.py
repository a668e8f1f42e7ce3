"""Finding what a correction corrects."""

from collections.abc import Iterable

from msgspec.structs import replace

from wardwatch.clinical.messages import Correct, Message, Observe


def fill_was(correct: Correct, earlier: Iterable[Message]) -> Correct:
    """The correction with `was` taken from the log's earlier messages, given in their order."""
    seen: list[Observe | Correct] = []
    for message in earlier:
        if not isinstance(message, Observe | Correct):
            continue
        if (message.stay, message.time) != (correct.stay, correct.time):
            continue
        if correct.id and isinstance(message, Correct) and _with(message, {}) == _with(correct, {}):
            return (
                message  # sent again: only as it was logged will the monitor know it for a repeat
            )
        if message not in seen or (isinstance(message, Correct) and not message.id):
            seen.append(message)
    given = {reading.code: reading.was for reading in correct.values}
    return _with(correct, given | {r.code: r.value for message in seen for r in message.values})


def _with(correct: Correct, was: dict[str, float | None]) -> Correct:
    return replace(correct, values=[replace(c, was=was.get(c.code)) for c in correct.values])
