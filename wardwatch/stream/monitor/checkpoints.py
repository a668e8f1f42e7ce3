"""One stay's state as bytes: a format number, a checksum, and MessagePack.

Concepts and kinds of alert are stored by name, so that the tables may grow between releases.
"""

from typing import Any

import msgspec
import numpy as np
import xxhash
from msgspec import Struct

from wardwatch.clinical.concepts import HOURLY
from wardwatch.clinical.messages import Admit
from wardwatch.errors import WardwatchError
from wardwatch.stream.monitor.stays import CODES, Episode, Patient, Stays
from wardwatch.stream.rules import KINDS

FORMAT = 1
_PLAIN = (
    *("clock", "origin", "opened", "moved", "hour", "due", "live", "partition", "offset"),
    *("fingerprints", "messages", "heard", "reviewed", "reviewed_vital", "episodes"),
    *("version", "notable", "shown_at"),
)
# These mean nothing to other models, which start afresh from the ring.
_OF_MODELS = ("memory", "snapshots", "rewind", "log_odds", "forecast_hour", "estimates", "shown")
# By the names along their last axis.
_NAMED = {
    "concepts": (CODES, ("times", "values", "comparators")),
    "hourly": (HOURLY, ("totals", "counts")),
    "kinds": (
        KINDS,
        (
            *("level", "severity", "priority", "worse_at", "rising", "held", "timer", "ends"),
            *("quiet_until", "quiet_priority"),
        ),
    ),
}
_PLACE = {axis: {n: i for i, n in enumerate(names)} for axis, (names, _) in _NAMED.items()}


class Ended(Struct, tag="ended"):
    """All that is left of a discharged stay, so that a late result does not open it again."""

    stay: str
    time: float
    version: int
    partition: int
    offset: int
    expires: float


class Open(Struct, tag="open"):
    details: Admit
    admitted: bool
    episodes: dict[str, Episode]
    models: str
    axes: dict[str, list[str]]
    columns: dict[str, bytes]


_decode = msgspec.msgpack.Decoder(Ended | Open).decode


def seal(saved: Ended | Open) -> bytes:
    body = msgspec.msgpack.encode(saved)
    return bytes([FORMAT]) + xxhash.xxh3_64_digest(body) + body


def unseal(blob: bytes) -> Ended | Open:
    body = memoryview(blob)[9:]
    if xxhash.xxh3_64_digest(body) != blob[1:9]:
        raise WardwatchError("a stay's checkpoint is corrupt")
    if blob[0] > FORMAT:
        raise WardwatchError(f"a checkpoint is from a newer Wardwatch (format {blob[0]})")
    saved: Ended | Open = _decode(body)
    return saved


def take(stays: Stays, row: int, models: str) -> Open:
    used: dict[str, Any] = {
        "concepts": np.flatnonzero(np.isfinite(stays.times[row, 0])),
        "hourly": np.flatnonzero(stays.counts[row].any(axis=0)),
        "kinds": np.arange(len(KINDS)),
    }
    columns = {name: getattr(stays, name)[row].tobytes() for name in (*_PLAIN, *_OF_MODELS)}
    axes = {}
    for axis, (names, held) in _NAMED.items():
        axes[axis] = [names[i] for i in used[axis].tolist()]
        columns |= {n: getattr(stays, n)[row].take(used[axis], axis=-1).tobytes() for n in held}
    patient = stays.patients[row]
    return Open(patient.details, patient.admitted, patient.episodes, models, axes, columns)


def put(stays: Stays, saved: Open, models: str) -> int:
    row = stays.add(Patient(saved.details, saved.admitted, episodes=saved.episodes))
    for name in (*_PLAIN, *(_OF_MODELS if saved.models == models else ())):
        array = getattr(stays, name)
        array[row] = np.frombuffer(saved.columns[name], array.dtype).reshape(array.shape[1:])
    for axis, (_, held) in _NAMED.items():
        places = np.array([_PLACE[axis][name] for name in saved.axes[axis]], np.intp)
        for name in held:
            array = getattr(stays, name)[row]
            shape = (*array.shape[:-1], len(places))
            array[..., places] = np.frombuffer(saved.columns[name], array.dtype).reshape(shape)
    return row
