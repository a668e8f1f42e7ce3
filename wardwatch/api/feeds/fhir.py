"""The FHIR R4 endpoint: resources and bundles in, forecasts out."""

import codecs
from collections.abc import Callable, Coroutine, Mapping
from importlib.metadata import version
from typing import Any

import msgspec
from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.routing import APIRoute

from wardwatch.api.access import AtStation, Clinician, Sender
from wardwatch.api.feeds.reception import Reception
from wardwatch.api.feeds.store import Draft
from wardwatch.api.feeds.submissions import submit
from wardwatch.api.guard import RETRY
from wardwatch.api.station import Station
from wardwatch.api.tokens import Token
from wardwatch.formats.events import RESOURCE_ID, Event, Identifier, same_visit
from wardwatch.formats.fhir import risk
from wardwatch.formats.fhir.outcome import issue, outcome
from wardwatch.formats.fhir.reader import READERS
from wardwatch.formats.registry.directory import Directory
from wardwatch.stream.records import Bed
from wardwatch.stream.runtime import Overloaded, Unavailable

MEDIA_TYPE = "application/fhir+json"
_ISSUE_TYPES = {
    401: "login",
    403: "forbidden",
    404: "not-found",
    408: "timeout",
    413: "too-costly",
    415: "not-supported",
    429: "throttled",
    503: "transient",
}


def _reply(
    content: object, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    return Response(msgspec.json.encode(content), status, headers, MEDIA_TYPE)


class _OutcomeRoute(APIRoute):
    """Tells of every failure in an OperationOutcome."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_or_explain(request: Request) -> Response:
            try:
                return await handle(request)
            except HTTPException as error:
                status, text, headers = error.status_code, error.detail, error.headers
            except (Overloaded, Unavailable) as error:
                status = 429 if isinstance(error, Overloaded) else 503
                text, headers = str(error), RETRY
            kind = _ISSUE_TYPES.get(status, "invalid")
            return _reply(outcome([issue("error", kind, text)]), status, headers)

        return handle_or_explain


# FHIR describes itself at /fhir/metadata.
router = APIRouter(prefix="/fhir", route_class=_OutcomeRoute, include_in_schema=False)


@router.get("/metadata")
async def capabilities() -> Response:
    def offers(*codes: str) -> list[dict[str, str]]:
        return [{"code": code} for code in codes]

    searches = [{"name": name, "type": "reference"} for name in ("patient", "subject", "encounter")]
    writable = [{"type": kind, "interaction": offers("create", "update")} for kind in READERS]
    readable = {"type": "RiskAssessment", "interaction": offers("read", "search-type")}
    resources = [*writable, readable | {"searchParam": searches}]
    statement = {
        "resourceType": "CapabilityStatement",
        "status": "active",
        "date": "2027",
        "kind": "instance",
        "software": {"name": "Wardwatch", "version": version("wardwatch")},
        "implementation": {"description": "Takes observations, and gives forecasts"},
        "fhirVersion": "4.0.1",
        "format": ["json"],
        "rest": [
            {"mode": "server", "resource": resources, "interaction": offers("transaction", "batch")}
        ],
    }
    return _reply(statement)


@router.post("")
@router.post("/")
async def post_bundle(request: Request, station: AtStation, token: Sender) -> Response:
    return await _take(request, station, token, "Bundle")


@router.post("/{kind}")
async def create(kind: str, request: Request, station: AtStation, token: Sender) -> Response:
    return await _take(request, station, token, kind)


@router.put("/{kind}/{name}")
async def update(
    kind: str, name: str, request: Request, station: AtStation, token: Sender
) -> Response:
    return await _take(request, station, token, kind, name)


@router.get("/RiskAssessment")
async def search_risks(request: Request, station: AtStation, token: Clinician) -> Response:
    tables = Draft(station.runtime.shared).tables
    beds = [bed for bed in station.view.beds.values() if token.covers(bed.ward)]
    for parameter, given in request.query_params.multi_items():
        if not parameter.startswith("_"):
            stays, patient = _search(Directory(tables), parameter, given)
            beds = [
                bed for bed in beds if bed.stay in stays or (patient and bed.patient == patient)
            ]
    base = str(request.url.replace(query=""))
    found = [_assess(station, bed) for bed in beds]
    entries = [{"fullUrl": f"{base}/{each['id']}", "resource": each} for each in found]
    bundle = {"resourceType": "Bundle", "type": "searchset", "total": len(entries)}
    return _reply(bundle | ({"entry": entries} if entries else {}))


@router.get("/RiskAssessment/{name}")
async def read_risk(name: str, station: AtStation, token: Clinician) -> Response:
    beds = station.view.beds
    bed = beds.get(name) or next((b for s, b in beds.items() if risk.resource_id(s) == name), None)
    if bed is None or not token.covers(bed.ward):
        raise HTTPException(404, "there is no such open stay on the token's wards")
    return _reply(_assess(station, bed))


@router.api_route("/{_:path}", methods=["GET", "POST", "PUT", "PATCH", "DELETE"])
async def unsupported(_: str) -> Response:
    raise HTTPException(404, "this is not offered; /fhir/metadata lists what is")


def _assess(station: Station, bed: Bed) -> risk.Json:
    patient = Directory(Draft(station.runtime.shared).tables).owner(bed.stay)
    known = patient.identifiers if patient else []
    return risk.of_bed(bed, next((v for v, issuer in known if issuer == RESOURCE_ID), None))


def _search(directory: Directory, parameter: str, given: str) -> tuple[set[str], str | None]:
    """The stays that match, and the `patient` that a stay from plain messages would have."""
    name, _, modifier = parameter.replace(".", ":").partition(":")
    if name not in ("patient", "subject", "encounter") or modifier not in ("", "identifier"):
        raise HTTPException(400, "search by patient, subject or encounter, or by their identifier")
    system, _, value = given.rpartition("|") if modifier else ("", "", given.rpartition("/")[2])
    event = Event(kind="update", id="")
    if name == "encounter":
        event.visit = {"number" if modifier else "resource": value}
    else:
        event.patient = [Identifier(value, system if modifier else RESOURCE_ID)]
    patient = directory.find(event)
    stay = patient.open_stay if patient else None
    stays = {stay.id} if stay and same_visit(event.visit, stay.visit) is not False else set()
    if name == "encounter":
        return stays | {value}, None
    return stays, None if patient or system else value


async def _take(
    request: Request, station: Station, token: Token, kind: str, put_as: str | None = None
) -> Response:
    if token.wards is not None:
        raise HTTPException(403, "FHIR results name no ward, so this needs a token for all wards")
    if kind not in (*READERS, "Bundle", "DiagnosticReport") or (put_as and kind not in READERS):
        raise HTTPException(404, "only Observation, Patient, Encounter and Bundle are taken")
    if "xml" in request.headers.get("content-type", ""):
        raise HTTPException(415, f"send {MEDIA_TYPE}")
    body = (await request.body()).removeprefix(codecs.BOM_UTF8)
    status, content, location = await submit(
        station.parts[Reception], token.name, body, kind, put_as
    )
    return _reply(content, status, {"Location": f"/fhir/{location}"} if location else None)
