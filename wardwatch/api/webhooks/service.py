"""Webhooks in a running server: who sends, how it is going, and the routes for an administrator."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, suppress
from uuid import uuid4

from fastapi import APIRouter, HTTPException, Response
from msgspec import Struct

from wardwatch.api.access import Admin, AtStation
from wardwatch.api.station import Station
from wardwatch.api.tokens import Token
from wardwatch.api.webhooks.caller import Caller
from wardwatch.api.webhooks.courier import Courier
from wardwatch.api.webhooks.outbox import Delivery, Outbox
from wardwatch.api.webhooks.settings import Endpoint
from wardwatch.api.wire import Limit, documented, reply
from wardwatch.formats.events import fingerprint
from wardwatch.stream.runtime import Unavailable
from wardwatch.stream.tasks import beside

TROUBLE_SECONDS = 30.0  # of failures, before the ward is told

router = APIRouter(prefix="/v1/webhooks", tags=["webhooks"])


class EndpointStatus(Struct):
    name: str
    disabled: bool  # it answered 410
    pending: int
    failed: int


class Resent(Struct):
    resent: int


class Dismissed(Struct):
    dismissed: int


class _Dispatch:
    def __init__(self, station: Station) -> None:
        self._runtime = station.runtime
        self._couriers: dict[str, Courier] = {}
        self._failed: dict[str, int] = {}
        metrics = station.metrics
        self._attempts = metrics.counter("webhooks", "Webhook outcomes", "endpoint", "outcome")
        self._pending = metrics.gauge("webhooks_pending", "Not yet delivered", "endpoint")
        station.checks.append(self._problems)

    async def lead(self, endpoint: Endpoint, caller: Caller) -> None:
        name, couriers = endpoint.name, self._couriers
        pending = self._pending.labels(name)
        pending.set_function(lambda: couriers[name].schedule.size if name in couriers else 0)
        while True:
            if self._runtime.leads():
                couriers[name] = Courier(endpoint, self._runtime, caller, self._attempts)
                await couriers[name].run()
                del couriers[name]
            await asyncio.sleep(0.2)

    async def count_failures(self, endpoint: Endpoint) -> None:
        outbox = Outbox(self._runtime.shared, endpoint.name)
        while True:
            with suppress(Unavailable):
                self._failed[endpoint.name] = await outbox.trim_failures()
            await asyncio.sleep(10)

    def _problems(self) -> list[str]:
        problems = []
        for name, courier in self._couriers.items():
            since = courier.schedule.failing_since if courier.schedule.size else None
            if courier.disabled:
                problems.append(f"webhook {name} gets no alerts: it answered 410 and is disabled")
            elif since is not None and self._runtime.now() > since + TROUBLE_SECONDS:
                problems.append(f"webhook {name} is failing; its alerts wait and are retried")
        failed = self._failed.items()
        return problems + [f"webhook {name} missed {n:,} alert changes" for name, n in failed if n]


@asynccontextmanager
async def delivering(station: Station) -> AsyncIterator[None]:
    dispatch = _Dispatch(station)
    async with AsyncExitStack() as stack:
        for endpoint in station.config.webhooks:
            caller = await stack.enter_async_context(aclosing(Caller(endpoint)))
            await Outbox(station.runtime.shared, endpoint.name).create(station.view.cursor)
            loops = dispatch.lead(endpoint, caller), dispatch.count_failures(endpoint)
            await stack.enter_async_context(beside(*loops))
        yield


@router.get("", **documented(list[EndpointStatus]))
async def list_webhooks(station: AtStation, _: Admin) -> Response:
    """The configured endpoints, and how many deliveries wait or have expired for each."""
    statuses = []
    for endpoint in station.config.webhooks:
        outbox = Outbox(station.runtime.shared, endpoint.name)
        disabled = outbox.progress().gone == fingerprint(endpoint.url)
        counts = len(outbox.pending()), len(outbox.failures())
        statuses.append(EndpointStatus(endpoint.name, disabled, *counts))
    return reply(statuses)


@router.get("/{name}/failures", **documented(list[Delivery]))
async def list_failures(
    name: str, station: AtStation, token: Admin, limit: Limit = 1000
) -> Response:
    """Deliveries that expired before the endpoint took them, oldest first."""
    return reply(_failures(station, token, name)[-limit:])


@router.post("/{name}/resend", **documented(Resent, status=202))
async def resend_failures(
    name: str, station: AtStation, token: Admin, id: str | None = None
) -> Response:
    """Queue every failure again, or the one with this id, and enable a disabled endpoint."""
    ids = _chosen(station, token, name, id)
    await Outbox(station.runtime.shared, name).request_resend(uuid4().hex, ids)
    return reply(Resent(len(ids)), 202)


@router.delete("/{name}/failures", **documented(Dismissed))
async def dismiss_failures(
    name: str, station: AtStation, token: Admin, id: str | None = None
) -> Response:
    """Take every failure off the list, or the one with this id, without sending it."""
    ids = _chosen(station, token, name, id)
    await Outbox(station.runtime.shared, name).unlist(ids)
    return reply(Dismissed(len(ids)))


def _failures(station: Station, token: Token, name: str) -> list[Delivery]:
    if all(endpoint.name != name for endpoint in station.config.webhooks):
        raise HTTPException(404, "no webhook has that name")
    failures = Outbox(station.runtime.shared, name).failures()
    return [failure for failure in failures if token.covers(failure.alert.ward)]


def _chosen(station: Station, token: Token, name: str, wanted: str | None) -> list[str]:
    ids = [f.id for f in _failures(station, token, name) if wanted in (None, f.id)]
    if wanted is not None and not ids:
        raise HTTPException(404, "no failure has that id")
    return ids
