"""Which stays a model learnt from, as short hashes kept beside its bundle's manifest."""

from collections.abc import Iterable
from pathlib import Path

import xxhash

from wardwatch.clinical.messages import Admit
from wardwatch.errors import WardwatchError

ROSTER = "roster.bin"
_HEADER, _BYTES = b"wardwatch roster 1\n", 5


def fingerprint(admit: Admit) -> bytes:
    """Of more than the id, which another hospital may use for someone else."""
    age = None if admit.age is None else round(admit.age)
    facts = f"{admit.stay}|{admit.time.timestamp():.0f}|{age}|{admit.sex or 'U'}"
    return xxhash.xxh3_64_digest(facts.encode())[:_BYTES]


def write_roster(folder: Path, fingerprints: Iterable[bytes]) -> None:
    (folder / ROSTER).write_bytes(_HEADER + b"".join(sorted(fingerprints)))


def read_roster(folder: Path) -> frozenset[bytes] | None:
    """None if the bundle does not say."""
    if not (path := folder / ROSTER).exists():
        return None
    if not (content := path.read_bytes()).startswith(_HEADER):
        raise WardwatchError(f"{path} is damaged, or from a newer Wardwatch")
    return frozenset(content[i : i + _BYTES] for i in range(len(_HEADER), len(content), _BYTES))
