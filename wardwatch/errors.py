"""The one kind of error that is shown to a user as it stands, without a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager


class WardwatchError(Exception):
    """Something the user can put right. The text names the cause and, where it can, the fix."""


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Around imports from an optional extra, so that a missing one is named."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise WardwatchError(
            f"this needs the `{extra}` extra ({error.name} is missing): "
            f"pip install '.[{extra}]' in Wardwatch's folder"
        ) from None
