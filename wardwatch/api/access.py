"""Who may call a route, and what they may see."""

from typing import Annotated, TypeVar

from fastapi import Depends, HTTPException, Request
from fastapi.openapi.models import HTTPBearer
from fastapi.requests import HTTPConnection
from fastapi.security.base import SecurityBase
from msgspec.structs import replace

from wardwatch.api.station import Station
from wardwatch.api.tokens import Role, Token
from wardwatch.stream.records import Alert, Bed, Explained, Hour

CLINICIANS_ONLY = "mortality"

Shown = TypeVar("Shown", Bed, Alert, Hour, Explained)


async def _station(connection: HTTPConnection) -> Station:
    station: Station = connection.app.state.station
    return station


def bearer(connection: HTTPConnection) -> str:
    scheme, _, secret = connection.headers.get("authorization", "").partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else ""


class _Needs(SecurityBase):
    """The caller's token, if it has one of these roles or is an admin's."""

    model = HTTPBearer(description="From `wardwatch token create`")
    scheme_name = "token"

    def __init__(self, *roles: Role) -> None:
        self.roles = (*roles, "admin")

    async def __call__(self, request: Request) -> Token:
        token = (await _station(request)).tokens.find(bearer(request))
        if token is None:
            reason = "a valid token is needed, as `Authorization: Bearer TOKEN`"
            raise HTTPException(401, reason, {"WWW-Authenticate": "Bearer"})
        if token.role not in self.roles:
            raise HTTPException(403, f"this needs the role {' or '.join(self.roles)}")
        return token


AtStation = Annotated[Station, Depends(_station)]
Anyone = Annotated[Token, Depends(_Needs("ingest", "display", "clinician"))]
Sender = Annotated[Token, Depends(_Needs("ingest"))]
Viewer = Annotated[Token, Depends(_Needs("display", "clinician"))]
Clinician = Annotated[Token, Depends(_Needs("clinician"))]
Admin = Annotated[Token, Depends(_Needs())]


def chosen_wards(token: Token, asked: list[str] | None) -> tuple[str, ...] | None:
    """The wards asked for, or else all that the token covers. None is every ward."""
    if asked and not all(map(token.covers, asked)):
        raise HTTPException(403, "the token does not cover that ward")
    return tuple(sorted(set(asked))) if asked else token.wards


def visible_bed(station: Station, token: Token, stay: str) -> Bed:
    bed = station.view.bed(stay)
    if bed is None or not token.covers(bed.ward):
        raise HTTPException(404, "there is no such stay on the token's wards")
    return bed


def shown(record: Shown, identities: bool) -> Shown:
    """The record as a clinician sees it or, without `identities`, as a wall screen does."""
    if isinstance(record, Hour) and record.shadows:
        record = replace(record, shadows={})
    if identities:
        return record
    if isinstance(record, Alert):
        return replace(record, patient=None, note=None)
    if isinstance(record, Explained):
        public = [each for each in record.explanations if each.name != CLINICIANS_ONLY]
        return replace(record, explanations=public)
    figures = {name: figure for name, figure in record.figures.items() if name != CLINICIANS_ONLY}
    if isinstance(record, Hour):
        return replace(record, figures=figures)
    return replace(record, figures=figures, patient=None, name=None)
