"""Text that people wrote."""

from functools import lru_cache

from wardwatch.errors import WardwatchError


@lru_cache(maxsize=4096)
def name_key(name: str) -> str:
    """The same text for `Heart Rate`, `heart_rate` and `HeartRate`."""
    return "".join(name.split()).replace("_", "").casefold()


def decode(name: object, content: bytes) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeError:
        raise WardwatchError(f"{name} is not UTF-8 text; save it as UTF-8") from None
