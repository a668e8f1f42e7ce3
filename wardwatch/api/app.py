"""The FastAPI application: its routes, its errors and the ward display's files."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.requests import ClientDisconnect

from wardwatch.api.feeds import fhir, waiting
from wardwatch.api.guard import RETRY, Guard
from wardwatch.api.health import routes as health
from wardwatch.api.routes import actions, alerts, events, socket, status, stays
from wardwatch.api.station import Station
from wardwatch.api.webhooks import service as webhooks
from wardwatch.api.wire import SCHEMAS, Problem, reply
from wardwatch.errors import WardwatchError
from wardwatch.stream.runtime import Overloaded, Unavailable

DISPLAY = Path(__file__).parent / "display"
ROUTERS = [
    events.router,
    stays.router,
    alerts.router,
    actions.router,
    socket.router,
    status.router,
    fhir.router,
    waiting.router,
    webhooks.router,
    health.router,
]


class _Application(FastAPI):
    def openapi(self) -> dict[str, Any]:
        description = super().openapi()
        description["components"].setdefault("schemas", {}).update(SCHEMAS)
        return description


def create_app(station: Station) -> FastAPI:
    app = _Application(
        title="Wardwatch",
        version=version("wardwatch"),
        docs_url=None,  # both pages load their scripts from other sites
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
        telemetry={"tracing": False, "metrics": False, "logs": False},  # paths name patients
    )
    app.state.station = station
    app.add_middleware(Guard, metrics=station.metrics)
    for kind in (WardwatchError, RequestValidationError, TimeoutError, ClientDisconnect):
        app.add_exception_handler(kind, _explain)
    app.add_exception_handler(405, _list_methods)
    for router in ROUTERS:
        app.include_router(router)
    app.add_api_route("/", _index, include_in_schema=False)
    app.mount("/display", StaticFiles(directory=DISPLAY, check_dir=False))
    return app


async def _index() -> Response:
    return FileResponse(DISPLAY / "index.html")


async def _list_methods(request: Request, _: Exception) -> Response:
    """FastAPI's own answer names the methods of only the first route on the path."""
    path = getattr(request.scope.get("route"), "path_format", None)
    methods = ", ".join(request.app.openapi()["paths"].get(path, ["get"])).upper()
    return reply(Problem(f"use {methods}"), 405, {"Allow": methods})


async def _explain(_: Request, error: Exception) -> Response:
    match error:
        case Overloaded():
            return reply(Problem(str(error)), 429, RETRY)
        case Unavailable():
            return reply(Problem(str(error)), 503, RETRY)
        case TimeoutError():
            return reply(Problem("this is logged, but the monitor has not answered yet"), 504)
        case RequestValidationError():
            faults = (f"{fault['loc'][-1]}: {fault['msg']}" for fault in error.errors())
            return reply(Problem("; ".join(faults)), 422)
    return reply(Problem(str(error)), 400)
