"""The `[[webhooks]]` tables of the configuration: the only place that an endpoint can come from."""

import base64
import os
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Literal, get_args

import httpx
from msgspec import Meta, Struct

from wardwatch.errors import WardwatchError
from wardwatch.stream.records import Alert, AlertChange, Priority
from wardwatch.stream.rules import KINDS

PRIORITIES: tuple[Priority, ...] = get_args(Priority)
_Some = Meta(min_length=1)


class Endpoint(Struct, forbid_unknown_fields=True, kw_only=True):
    name: Annotated[str, Meta(pattern=r"^[A-Za-z0-9_-]{1,40}\Z")]
    url: str
    secret: str | Annotated[list[str], _Some]  # `whsec_...` or `env:NAME`; two while rotating
    format: Literal["json", "fhir"] = "json"
    wards: Annotated[list[str], _Some] | None = None
    kinds: Annotated[list[str], _Some] | None = None
    changes: Annotated[list[AlertChange], _Some] | None = None
    min_priority: Priority = "low"
    simulated: bool = False
    identities: bool = True  # the patient's identifier, and what staff have written
    expire_hours: Annotated[float, Meta(gt=0, le=720)] = 24
    timeout_seconds: Annotated[float, Meta(gt=0, le=60)] = 15
    ca_file: Path | None = None
    allow_http: bool = False

    def __post_init__(self) -> None:
        try:
            url = httpx.URL(self.url)
        except httpx.InvalidURL:
            url = httpx.URL()
        if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535:
            raise ValueError("url must be an https:// address")
        if url.scheme == "http" and not (self.allow_http or _is_loopback(url.host)):
            raise ValueError("url would send patient data unencrypted; use https, or allow_http")
        for kind in set(self.kinds or ()) - set(KINDS):
            raise ValueError(f"kinds: {kind!r} is none of {', '.join(KINDS)}")

    def selects(self, alert: Alert) -> bool:
        """An alert with no ward yet may be on any, and is better sent twice than not at all."""
        return (
            (self.wards is None or alert.ward is None or alert.ward in self.wards)
            and (self.kinds is None or alert.kind in self.kinds)
            and PRIORITIES.index(alert.priority) >= PRIORITIES.index(self.min_priority)
        )

    def may_hear(self, alert: Alert) -> bool:
        wanted = self.changes is None or alert.change in self.changes
        return wanted and not alert.shadow and (self.simulated or not alert.simulated)

    def signing_keys(self) -> list[bytes]:
        secrets = [self.secret] if isinstance(self.secret, str) else self.secret
        return [self._key(secret) for secret in secrets]

    def _key(self, secret: str) -> bytes:
        if secret.startswith("env:"):
            variable = secret.removeprefix("env:")
            if not (secret := os.environ.get(variable, "").strip()):
                raise WardwatchError(f"webhook {self.name}: the variable {variable} is not set")
        with suppress(ValueError):
            text = secret.removeprefix("whsec_").rstrip("=")
            key = base64.b64decode(text + "=" * (-len(text) % 4), validate=True)
            if 24 <= len(key) <= 64:
                return key
        raise WardwatchError(
            f"webhook {self.name}: secret must be whsec_ and then 24 to 64 bytes in base64; "
            "`wardwatch webhook secret` makes one"
        )


def check_names(endpoints: list[Endpoint]) -> None:
    if len({endpoint.name for endpoint in endpoints}) < len(endpoints):
        raise ValueError("webhooks: two endpoints have the same name")


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"
