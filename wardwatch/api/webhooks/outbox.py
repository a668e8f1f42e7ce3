"""What is stored for one endpoint: its place in the alert feed, and what has yet to arrive."""

from datetime import datetime

import msgspec
from msgspec import Struct

from wardwatch.errors import WardwatchError
from wardwatch.stream.records import Alert
from wardwatch.stream.runtime import Shared

VERSION = 1
MAX_FAILURES = 10_000  # listed for one endpoint; the oldest make way

_PROGRESS, _PENDING, _FOLLOWED = "progress", "pending|", "followed|"


class Progress(Struct):
    version: int
    cursor: str
    gone: str | None = None  # a fingerprint of the URL that answered 410


class Delivery(Struct):
    id: str  # the `webhook-id`
    alert: Alert
    expires: float
    attempts: int = 0
    error: str | None = None
    failed: datetime | None = None


class Outbox:
    """Changes gather here and are written behind the sending, with the cursor last.

    A crash therefore repeats a few deliveries, and never skips one.
    """

    def __init__(self, shared: Shared, endpoint: str) -> None:
        self._shared = shared
        self._space = f"webhook {endpoint}"
        self._failures = f"webhook failures {endpoint}"
        self._requests = f"webhook requests {endpoint}"
        self._unwritten: dict[str, bytes | None] = {}
        self._unlisted: dict[str, bytes | None] = {}

    async def create(self, cursor: str) -> None:
        """A new endpoint hears of what happens from now on."""
        if self._shared.get(self._space, _PROGRESS) is None:
            await self.write(Progress(VERSION, cursor))
        if (found := self.progress().version) > VERSION:
            raise WardwatchError(f"the webhook outbox is version {found}; this reads {VERSION}")

    def progress(self) -> Progress:
        return msgspec.json.decode(self._shared.get(self._space, _PROGRESS) or b"", type=Progress)

    def pending(self) -> list[Delivery]:
        rows = self._shared.items(self._space).items()
        return [_decode(row) for key, row in rows if key.startswith(_PENDING)]

    def followed(self) -> set[str]:
        keys = self._shared.items(self._space)
        return {key.removeprefix(_FOLLOWED) for key in keys if key.startswith(_FOLLOWED)}

    def failures(self) -> list[Delivery]:
        failures = map(_decode, self._shared.items(self._failures).values())
        return sorted(failures, key=lambda delivery: (delivery.expires, delivery.alert.seq))

    def add(self, delivery: Delivery) -> None:
        self._unwritten[_PENDING + delivery.id] = msgspec.json.encode(delivery)

    def remove(self, delivery: Delivery) -> None:
        self._unwritten[_PENDING + delivery.id] = None
        if delivery.failed is not None:
            self._unlisted[delivery.id] = msgspec.json.encode(delivery)

    def follow(self, alert: str, following: bool) -> None:
        self._unwritten[_FOLLOWED + alert] = b"1" if following else None

    async def write(self, progress: Progress) -> None:
        changes, self._unwritten = self._unwritten, {}
        failures, self._unlisted = self._unlisted, {}
        place = {_PROGRESS: msgspec.json.encode(progress)}
        try:
            if failures:
                await self._shared.put(self._failures, failures)
            await self._shared.put(self._space, changes | place)
        except BaseException:
            self._unwritten, self._unlisted = changes | self._unwritten, failures | self._unlisted
            raise

    async def trim_failures(self) -> int:
        """Let the oldest go, and give how many are listed."""
        count = len(self._shared.items(self._failures))
        if count > MAX_FAILURES:
            await self.unlist([delivery.id for delivery in self.failures()[:-MAX_FAILURES]])
        return min(count, MAX_FAILURES)

    async def unlist(self, ids: list[str]) -> None:
        await self._shared.put(self._failures, dict.fromkeys(ids))

    async def request_resend(self, request: str, ids: list[str]) -> None:
        """Any server may ask. The one that sends will find the request."""
        await self._shared.put(self._requests, {request: msgspec.json.encode(ids)})

    def requests(self) -> dict[str, list[str]]:
        rows = self._shared.items(self._requests).items()
        return {key: msgspec.json.decode(row, type=list[str]) for key, row in rows}

    async def close_requests(self, requests: list[str]) -> None:
        await self._shared.put(self._requests, dict.fromkeys(requests))


def _decode(row: bytes) -> Delivery:
    return msgspec.json.decode(row, type=Delivery)
