"""The registry's tables in the runtime's shared values, changed a round at a time."""

from collections.abc import Iterator, MutableMapping
from typing import Any, TypeVar

import msgspec

from wardwatch.errors import WardwatchError
from wardwatch.formats.registry.records import VERSION, Patient, Tables, Version, Waiting
from wardwatch.stream.runtime import Shared

REGISTRY, WAITING = "registry", "waiting"

_Row = TypeVar("_Row")
_encode = msgspec.json.Encoder().encode


class Table(MutableMapping[str, _Row]):
    """Reads each row once, and keeps changes to itself until they are asked for."""

    def __init__(self, shared: Shared, space: str, prefix: str, shape: Any, size: int = 0) -> None:
        self._shared, self._space, self._prefix, self._shape = shared, space, prefix, shape
        self._size = size  # as far as the caller knows it; counting the store's rows is slow
        self._rows: dict[str, _Row | None] = {}
        self.changed: dict[str, _Row | None] = {}

    def get(self, key: str, default: Any = None) -> Any:
        if key not in self._rows:
            stored = self._shared.get(self._space, self._prefix + key)
            self._rows[key] = msgspec.json.decode(stored, type=self._shape) if stored else None
        row = self._rows[key]
        return default if row is None else row

    def __getitem__(self, key: str) -> _Row:
        row: _Row | None = self.get(key)
        if row is None:
            raise KeyError(key)
        return row

    def __setitem__(self, key: str, row: _Row) -> None:
        self._size += self.get(key) is None
        self._rows[key] = self.changed[key] = row

    def __delitem__(self, key: str) -> None:
        self._size -= self.get(key) is not None
        self._rows[key] = self.changed[key] = None

    def __iter__(self) -> Iterator[str]:
        """The keys that are stored, without this round's changes."""
        keys = self._shared.items(self._space)
        return (key.removeprefix(self._prefix) for key in keys if key.startswith(self._prefix))

    def __len__(self) -> int:
        return self._size

    def encoded_changes(self) -> dict[str, bytes | None]:
        changed = self.changed.items()
        return {self._prefix + key: None if row is None else _encode(row) for key, row in changed}


class Draft:
    """One round's view of the registry. If the round fails, it is simply dropped."""

    def __init__(self, shared: Shared, waiting: int = 0) -> None:
        self._shared = shared
        self.waiting: Table[Waiting] = Table(shared, WAITING, "", Waiting, waiting)
        self._others: list[Table[Any]] = [
            Table(shared, REGISTRY, "patient|", Patient),
            Table(shared, REGISTRY, "holder|", dict[str, str]),
            Table(shared, REGISTRY, "pointer|", str),
            Table(shared, REGISTRY, "versions|", list[Version]),
        ]
        patients, holders, pointers, versions = self._others
        self.tables = Tables(patients, holders, pointers, versions, self.waiting)

    async def store(self) -> None:
        """Held results go first: the other tables would call a resent one a repeat."""
        if held := self.waiting.encoded_changes():
            await self._shared.put(WAITING, held)
        if rest := {k: v for table in self._others for k, v in table.encoded_changes().items()}:
            await self._shared.put(REGISTRY, rest)


async def check_version(shared: Shared) -> None:
    stored = shared.get(REGISTRY, "version")
    if stored is None:
        await shared.put(REGISTRY, {"version": b"%d" % VERSION})
    elif int(stored) > VERSION:
        raise WardwatchError(f"the patient registry is version {int(stored)}; this reads {VERSION}")
