"""What a server needs from whatever runs the monitor: SQLite in its own process, or Kafka."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from msgspec import Struct

from wardwatch.clinical.messages import Message, Rejection
from wardwatch.errors import WardwatchError
from wardwatch.stream.view import View


class Overloaded(WardwatchError):
    """Too much is waiting. Nothing was taken, and the sender should try again shortly."""


class Unavailable(WardwatchError):
    """Messages cannot be made durable just now. Nothing is confirmed; sending again is safe."""


class Health(Struct):
    live: bool  # messages are being turned into forecasts and alerts
    lag: float  # seconds by which the monitor is behind
    problems: list[str] = []  # for an operator, with no patient data
    gauges: dict[str, float] = {}  # a runtime's own figures, for /metrics


class Shared(Protocol):
    """Small values that every server sees, such as tokens. Each `space` has its own keys."""

    def get(self, space: str, key: str) -> bytes | None: ...

    def items(self, space: str) -> dict[str, bytes]: ...

    async def put(self, space: str, changes: Mapping[str, bytes | None]) -> None:
        """Return once the changes are durable and can be read back. None deletes a key."""


class Runtime(Protocol):
    @property
    def view(self) -> View:
        """Where the runtime puts everything that the monitor publishes."""

    @property
    def shared(self) -> Shared: ...

    def now(self) -> float:
        """Unix seconds, on the clock that stamps the log."""

    async def submit(
        self, messages: Sequence[Message], rejected: Sequence[Rejection] = (), applied: bool = True
    ) -> list[Rejection]:
        """Log cleaned messages in order, record `rejected`, and return once both are durable.

        Gives what the monitor set aside, if that is known by then, with `index` counting in
        `messages`. Raises `Overloaded` or `Unavailable`. A sender that needs no more than
        durability turns `applied` off, and is then not kept waiting for the monitor.
        """

    def health(self) -> Health: ...

    def leads(self) -> bool:
        """True on one server at a time: the one that sends webhooks."""
