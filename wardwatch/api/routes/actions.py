"""What clinicians do, and its audit trail. The monitor decides each outcome, in log order."""

from datetime import timedelta
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Request, Response
from msgspec import Meta, Struct
from msgspec.structs import asdict

from wardwatch.api.access import AtStation, Clinician, visible_bed
from wardwatch.api.routes.alerts import visible_alert
from wardwatch.api.station import Station
from wardwatch.api.tokens import MAX_NAME, Token
from wardwatch.api.wire import Paging, documented, read, reply
from wardwatch.clinical.messages import Act, ActionReason, Text, Update
from wardwatch.stream.records import Alert, Audit

router = APIRouter(prefix="/v1", tags=["actions"])


class Signed(Struct, forbid_unknown_fields=True, kw_only=True):
    by: Annotated[str, Meta(max_length=MAX_NAME)] | None = None  # the person, at a shared screen


class Acknowledgement(Signed, kw_only=True):
    reason: ActionReason
    note: Text | None = None
    seq: Annotated[int, Meta(ge=1, le=2**31)] | None = None


class Snooze(Acknowledgement, kw_only=True):
    minutes: Annotated[float, Meta(gt=0, le=7 * 24 * 60)]  # the ward's rules may allow fewer


class PatientSettings(Signed, kw_only=True):
    spo2_scale: Literal[1, 2] | None = None
    known_sepsis: bool | None = None
    comfort_care: bool | None = None


class Outcome(Struct, omit_defaults=True):
    audit: Audit | None = None
    alert: Alert | None = None  # as it now stands
    detail: str | None = None  # why the action was refused


def _action(body: type) -> dict[str, Any]:
    return documented(Outcome, body, also={409: Outcome})


@router.post("/alerts/{alert_id}/acknowledge", **_action(Acknowledgement))
async def acknowledge(
    request: Request, station: AtStation, token: Clinician, alert_id: str
) -> Response:
    """Take ownership of an alert. Of two people at once, the second gets 409."""
    stay = visible_alert(station, token, alert_id).stay
    fields = asdict(await read(request, Acknowledgement))
    return await _act(station, token, Act, stay, alert=alert_id, action="acknowledge", **fields)


@router.post("/alerts/{alert_id}/snooze", **_action(Snooze))
async def snooze(request: Request, station: AtStation, token: Clinician, alert_id: str) -> Response:
    """Quieten an alert for a while. Getting worse breaks through."""
    stay = visible_alert(station, token, alert_id).stay
    fields = asdict(await read(request, Snooze))
    fields["lasting"] = timedelta(minutes=fields.pop("minutes"))
    return await _act(station, token, Act, stay, alert=alert_id, action="snooze", **fields)


@router.patch("/stays/{stay:path}", **_action(PatientSettings))
async def change_settings(
    request: Request, station: AtStation, token: Clinician, stay: str
) -> Response:
    """Change a patient's SpO2 scale, or suppress alerts for known sepsis or comfort care."""
    visible_bed(station, token, stay)
    settings = await read(request, PatientSettings)
    if settings == PatientSettings(by=settings.by):
        raise HTTPException(422, "give spo2_scale, known_sepsis or comfort_care")
    return await _act(station, token, Update, stay, **asdict(settings))


@router.get("/audit", **documented(list[Audit]))
async def list_audit(
    paging: Paging, station: AtStation, token: Clinician, stay: str | None = None
) -> Response:
    """Every action with its actor, the refused ones too."""
    page = station.view.archive.page(Audit, token.wards, paging.before, paging.limit, stay=stay)
    return paging.reply(page)


async def _act(
    station: Station,
    token: Token,
    shape: type[Act | Update],
    stay: str,
    by: str | None,
    **fields: Any,
) -> Response:
    actor = f"{by} ({token.name})" if by else token.name
    answer = await station.ask(shape, stay, actor=actor, **fields)
    alert = station.view.alert(fields["alert"]) if shape is Act else None
    if not isinstance(answer, Audit):
        return reply(Outcome(alert=alert, detail=getattr(answer, "reason", None)), 409)
    return reply(Outcome(answer, alert, answer.refusal), 200 if answer.accepted else 409)
