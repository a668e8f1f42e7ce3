"""Bearer tokens. Only their hashes are stored."""

import secrets
from collections.abc import Sequence
from datetime import UTC, datetime
from hashlib import sha256
from typing import Literal, get_args

import msgspec
from msgspec import Struct

from wardwatch.errors import WardwatchError
from wardwatch.stream.runtime import Shared

Role = Literal["ingest", "display", "clinician", "admin"]
MAX_NAME = 80
_SPACE = "tokens"


class Token(Struct, frozen=True):
    digest: str
    name: str
    role: Role
    wards: tuple[str, ...] | None  # None for all of them
    created: datetime

    @property
    def id(self) -> str:
        return self.digest[:12]

    @property
    def sees_identities(self) -> bool:
        return self.role in ("clinician", "admin")

    def covers(self, ward: str | None) -> bool:
        return self.wards is None or ward in self.wards


_decode = msgspec.json.Decoder(Token).decode


class Tokens:
    def __init__(self, shared: Shared) -> None:
        self._shared = shared

    async def create(
        self, role: str, name: str | None = None, wards: Sequence[str] | None = None
    ) -> str:
        """The new token's secret, which cannot be had again."""
        if role not in get_args(Role):
            raise WardwatchError(f"the role must be one of {', '.join(get_args(Role))}")
        if name and (len(name) > MAX_NAME or not name.isprintable()):
            raise WardwatchError(f"a name is at most {MAX_NAME} printable characters")
        secret = f"ww_{secrets.token_urlsafe(32)}"
        digest = _digest(secret)
        token = Token(
            digest,
            name or f"{role}-{digest[:6]}",
            msgspec.convert(role, Role),
            tuple(wards) if wards else None,
            datetime.now(UTC),
        )
        await self._shared.put(_SPACE, {digest: msgspec.json.encode(token)})
        return secret

    def find(self, secret: str) -> Token | None:
        stored = self._shared.get(_SPACE, _digest(secret))
        return _decode(stored) if stored else None

    def holds(self, token: Token) -> bool:
        return self._shared.get(_SPACE, token.digest) is not None

    def all(self) -> list[Token]:
        return sorted(map(_decode, self._shared.items(_SPACE).values()), key=lambda t: t.created)

    async def revoke(self, id_or_name: str) -> list[Token]:
        """Revoke the token with this id, or all with this name."""
        found = [token for token in self.all() if id_or_name in (token.id, token.name)]
        if not found:
            raise WardwatchError("no token has that id or name; see `wardwatch token list`")
        await self._shared.put(_SPACE, {token.digest: None for token in found})
        return found


def _digest(secret: str) -> str:
    # A secret holds 256 random bits, so a slow, salted hash would add nothing.
    return sha256(secret.encode()).hexdigest()
