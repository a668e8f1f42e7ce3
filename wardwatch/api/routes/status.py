"""How the server is, and who is asking. None of it holds patient data."""

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from msgspec import Struct
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from wardwatch.api.access import Anyone, AtStation
from wardwatch.api.tokens import Role
from wardwatch.api.wire import documented, reply
from wardwatch.stream.runtime import Health

router = APIRouter(tags=["status"])


class Caller(Struct):
    name: str
    role: Role
    wards: tuple[str, ...] | None


@router.get("/v1/me", **documented(Caller))
async def get_caller(token: Anyone) -> Response:
    """The token's name, role and wards."""
    return reply(Caller(token.name, token.role, token.wards))


@router.get("/healthz")
async def get_liveness() -> dict[str, str]:
    """The process answers."""
    return {"status": "ok"}


@router.get("/readyz", **documented(Health, also={503: Health}, public=True))
async def get_readiness(station: AtStation) -> Response:
    """200 while messages are being turned into forecasts and alerts."""
    health = station.health()
    return reply(health, 200 if health.live else 503)


@router.get("/metrics", response_class=PlainTextResponse)
async def get_metrics(station: AtStation) -> Response:
    """Counts and timings, for Prometheus."""
    return Response(generate_latest(station.metrics.registry), media_type=CONTENT_TYPE_LATEST)
