"""What the workers made of some messages, against what the embedded runtime makes of them."""

import asyncio
import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from wardwatch.clinical.messages import Message
from wardwatch.models.catalogue import load_forecasters
from wardwatch.stream.archive import Retention
from wardwatch.stream.database import IN_MEMORY
from wardwatch.stream.embedded.runtime import open_embedded
from wardwatch.stream.monitor import Monitor
from wardwatch.stream.records import Alert, Bed, Hour
from wardwatch.stream.view import View
from wardwatch.validation.kafka.rig import Rig

TOLERANCE = 1e-4  # batches of other sizes round differently
SUBMITTED_AT_ONCE = 2000


class Verdict(Struct):
    messages: int
    alerts: int  # changes, without copies
    hours: int
    open_stays: int
    discharged: int
    copies: int  # of alert changes, from work that was repeated
    restarts: int
    differences: list[str]

    @property
    def summary(self) -> str:
        return (
            f"{self.messages:,} messages gave {self.alerts:,} alert changes, {self.hours:,} hours, "
            f"{self.discharged:,} discharges and {self.open_stays:,} open stays, with "
            f"{self.copies:,} copies of alerts. {self.restarts} workers ended and were restarted. "
            f"Differences from the embedded runtime: {len(self.differences)}."
        )


def compare(rig: Rig, sent: Sequence[Message], undecodable: set[tuple[int, int]]) -> Verdict:
    """The workers must have stopped in good order, so that their checkpoints are final."""
    embedded, restored = Monitor(load_forecasters()), Monitor(load_forecasters())
    alerts, hours, ended = asyncio.run(_run_embedded(rig.folder / "embedded", embedded, sent))
    for saved in rig.saved_stays():
        restored.restore(saved)
    alerts_out, hours_out = rig.published("alerts"), rig.published("forecasts")
    view = View(IN_MEMORY)  # hours are revised as late results arrive, so compare how they end up
    view.apply(hours_out)
    hours_kept = [hour for stay in {hour.stay for hour in hours_out} for hour in view.hours(stay)]
    view.close()
    differences = [
        *differences_between(alerts, alerts_out),
        *differences_between(hours, hours_kept),
        *differences_between(ended, (bed for bed in rig.published("beds") if bed.discharged)),
        *differences_between(embedded.beds(), restored.beds()),
    ]
    rejected = {(r.partition, r.offset) for r in rig.published("rejected") if r.stay is None}
    differences += (f"undecodable or set aside, not both: {at}" for at in rejected ^ undecodable)
    return Verdict(
        messages=len(sent),
        alerts=len(alerts),
        hours=len(hours),
        open_stays=len(embedded),
        discharged=len(ended),
        copies=len(alerts_out) - len(set(map(_identity, alerts_out))),
        restarts=len(rig.endings),
        differences=differences,
    )


def differences_between(
    expected: Iterable[Alert | Hour | Bed], found: Iterable[Alert | Hour | Bed]
) -> Iterator[str]:
    """Copies may be found, but each must be the same as the original."""
    wanted = {_identity(record): record for record in expected}
    missing = set(wanted)
    for record in found:
        missing.discard(key := _identity(record))
        if key not in wanted:
            yield f"only on Kafka: {record}"
        elif not _alike(msgspec.to_builtins(record), msgspec.to_builtins(wanted[key])):
            yield f"on Kafka {record}, embedded {wanted[key]}"
    yield from (f"not on Kafka: {wanted[key]}" for key in missing)


async def _run_embedded(
    folder: Path, monitor: Monitor, messages: Sequence[Message]
) -> tuple[list[Alert], list[Hour], list[Bed]]:
    async with open_embedded(folder, monitor, Retention(), checkpoint_seconds=60) as runtime:
        for start in range(0, len(messages), SUBMITTED_AT_ONCE):
            await runtime.submit(messages[start : start + SUBMITTED_AT_ONCE])
        archive, stays = runtime.view.archive, {m.stay for m in messages if m.stay}
        return (
            [alert for stay in stays for alert in archive.history(stay)],
            [hour for stay in stays for hour in archive.hours(stay)],
            [bed for stay in stays if (bed := archive.discharged(stay))],
        )


def _identity(record: Alert | Hour | Bed) -> tuple[str, int]:
    if isinstance(record, Alert):
        return record.id, record.seq
    return record.stay, record.hour if isinstance(record, Hour) else 0


def _alike(one: Any, other: Any) -> bool:
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_alike(one[key], other[key]) for key in one)
    if isinstance(one, list | tuple) and isinstance(other, list | tuple):
        return len(one) == len(other) and all(map(_alike, one, other))
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other, rel_tol=0, abs_tol=TOLERANCE)
    return bool(one == other)
