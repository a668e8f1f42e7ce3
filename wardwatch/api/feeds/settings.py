"""The `[feeds]` and `[hl7]` tables of the configuration."""

from ipaddress import ip_network
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct


class SenderSettings(Struct, forbid_unknown_fields=True, kw_only=True):
    timezone: str | None = None  # for times without an offset
    mapping: Path | None = None  # local codes
    authority: str | None = None  # for patient identifiers without one


class FeedSettings(SenderSettings, kw_only=True):
    senders: dict[str, SenderSettings] = {}  # by MSH-3, MSH-4 or a token's name
    authorities: dict[str, str] = {}  # other names of an authority, such as its FHIR system


class Hl7Settings(Struct, forbid_unknown_fields=True, kw_only=True):
    port: Annotated[int, Meta(ge=1, le=65535)] = 2575
    host: str = "127.0.0.1"
    allow: tuple[str, ...] = ("127.0.0.0/8", "::1")  # MLLP has no passwords: these may send
    processing: tuple[Literal["P", "T", "D"], ...] = ("P",)
    tls_certificate: Path | None = None
    tls_key: Path | None = None
    tls_client_ca: Path | None = None  # then a sender needs a certificate that this has signed

    def __post_init__(self) -> None:
        if (self.tls_key or self.tls_client_ca) and not self.tls_certificate:
            raise ValueError("tls_key and tls_client_ca need tls_certificate")
        for network in self.allow:
            try:
                ip_network(network)
            except ValueError as error:
                raise ValueError(f"allow: {error}") from None
