"""Outcomes in, the models' health out, and an admin's changes."""

import asyncio
from collections.abc import Callable, Mapping
from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Request, Response
from msgspec import Meta, Struct

from wardwatch.api.access import Admin, AtStation, Clinician, Sender
from wardwatch.api.health import changes, outcomes
from wardwatch.api.health.agreement import Agreement
from wardwatch.api.health.drift import Alarm, Aspect, Where
from wardwatch.api.health.performance import Review
from wardwatch.api.health.service import ModelHealth
from wardwatch.api.station import Station
from wardwatch.api.tokens import Token
from wardwatch.api.wire import Problem, documented, read, reply
from wardwatch.models.bundle import Bundle
from wardwatch.models.profile import Calibration
from wardwatch.stream.deployment import Change, Deployment, Slot, pieces

router = APIRouter(prefix="/v1", tags=["models"])

Outcomes = Annotated[list[outcomes.Outcome], Meta(max_length=10_000)]
_CONFLICT = {409: Problem}


class Recorded(Struct):
    recorded: int
    unknown_stays: list[str]


class Forecast(Struct):
    name: str
    title: str
    alerts: bool
    outcome: str | None  # the name under which its outcomes are sent
    slot: Slot
    review: Review
    agreement: Agreement | None


class WardHealth(Struct):
    where: Where
    patient_days: float
    alerts: int
    signals: int
    learning: int  # signals with too few samples yet


class ModelsHealth(Struct):
    forecasts: list[Forecast]
    alarms: list[Alarm]
    wards: list[WardHealth]
    changes: list[Change]  # the latest first


class Candidate(Struct, forbid_unknown_fields=True):
    bundle: Bundle
    calibration: Calibration | None = None  # without one, the bundle's default profile


class Decision(Struct, forbid_unknown_fields=True):
    """`id` is what the admin saw: the proposal's id, or the version in shadow or in use."""

    action: Literal["recalibrate", "promote", "withdraw", "roll_back"]
    id: str


class Shifted(Struct, forbid_unknown_fields=True):
    where: Where
    aspect: Aspect
    name: str


@router.post("/outcomes", **documented(Recorded, body=Outcomes, status=202))
async def post_outcomes(request: Request, station: AtStation, token: Sender) -> Response:
    """What happened to patients, events and their absence alike. The monitor never sees it."""
    given: list[outcomes.Outcome] = await read(request, Outcomes)
    beds = {outcome.stay: station.view.bed(outcome.stay) for outcome in given}
    known = {stay for stay, bed in beds.items() if bed and token.covers(bed.ward)}
    usable = [outcome for outcome in given if outcome.stay in known]
    await outcomes.record(station.runtime.shared, usable, station.runtime.now())
    return reply(Recorded(len(usable), sorted(beds.keys() - known)), 202)


@router.get("/models", **documented(ModelsHealth))
async def get_models(station: AtStation, token: Clinician) -> Response:
    """Each forecast's model, how it has done, what is proposed, and what has drifted."""
    health: ModelHealth = station.parts[ModelHealth]
    await health.catch_up()
    reviews = await health.ledger.update(slots := await health.slots())
    outcome_of = {forecast: outcome for outcome, forecast in outcomes.FORECAST_OF.items()}
    forecasts = []
    for f in await health.configured():
        slot, agreement = slots[f.name], health.agreements.get(f.name)
        if agreement and agreement.shadow.model != (slot.shadow and slot.shadow.model):
            agreement = None
        about = f.name, f.title, bool(f.alert_kind), outcome_of.get(f.name)
        forecasts.append(Forecast(*about, slot, reviews[f.name], agreement))
    wards = []
    for where, place in health.drift.places.items():
        learning = [s.learning for named in place.signals.values() for s in named.values()]
        if where.ward is None or token.covers(where.ward):
            counts = place.hours / 24, place.alerts, len(learning), sum(learning)
            wards.append(WardHealth(where, *counts))
    wards.sort(key=lambda ward: (ward.where.simulated, ward.where.ward or ""))
    alarms = [a for a in health.alarms() if a.where.ward is None or token.covers(a.where.ward)]
    history = Deployment.read(station.runtime.shared).changes[::-1]
    return reply(ModelsHealth(forecasts, alarms, wards, history))


@router.post("/models/shadow", **documented(Change, body=Candidate, also=_CONFLICT))
async def start_shadow(request: Request, station: AtStation, token: Admin) -> Response:
    """Run a bundle beside the model in use. It is recorded, and neither alerts nor shows."""
    given = await read(request, Candidate)
    candidate = await asyncio.to_thread(changes.try_out, given.bundle, given.calibration)

    def start(slot: Slot) -> changes.Changed:
        return changes.shadow(slot, candidate.calibration)

    return await _change(station, token, candidate.name, "shadow", start, pieces(given.bundle))


@router.post("/models/normal", **documented(Shifted, body=Shifted))
async def accept_shift(request: Request, station: AtStation, token: Admin) -> Response:
    """Close a drift alarm by taking the signal's present level as normal."""
    shifted, health = await read(request, Shifted), station.parts[ModelHealth]
    alarms = [Shifted(alarm.where, alarm.aspect, alarm.name) for alarm in health.alarms()]
    if shifted not in alarms or not token.covers(shifted.where.ward):
        raise HTTPException(404, "there is no such alarm on the token's wards")
    await health.accept_shift(shifted.where, shifted.aspect, shifted.name)
    return reply(shifted)


@router.post("/models/{forecast}/decisions", **documented(Change, body=Decision, also=_CONFLICT))
async def decide(request: Request, station: AtStation, token: Admin, forecast: str) -> Response:
    """Accept the proposed recalibration, promote or withdraw the shadow, or roll back."""
    decision, health = await read(request, Decision), station.parts[ModelHealth]
    review = (await health.ledger.update(await health.slots())).get(forecast)

    def act(slot: Slot) -> changes.Changed:
        if decision.action == "recalibrate":
            proposal = review.proposal
            if not proposal or proposal.id != decision.id or proposal.calibration == slot.active:
                raise changes.Refused("that is not the present proposal; look again")
            if review.simulated and not all(bed.simulated for bed in station.view.beds.values()):
                raise changes.Refused("it rests on simulated stays, and real ones are monitored")
            return changes.recalibrate(slot, proposal.calibration)
        seen = slot.active if decision.action == "roll_back" else slot.shadow
        if seen and seen.model != decision.id:
            raise changes.Refused(f"the model is now {seen.model}; look again")
        changed: changes.Changed = getattr(changes, decision.action)(slot)
        return changed

    return await _change(station, token, forecast, decision.action, act)


async def _change(
    station: Station,
    token: Token,
    forecast: str,
    action: str,
    how: Callable[[Slot], changes.Changed],
    stored: Mapping[str, bytes | None] | None = None,
) -> Response:
    health: ModelHealth = station.parts[ModelHealth]
    if token.wards is not None:
        raise HTTPException(403, "models serve every ward, so this needs a token for them all")
    if forecast not in await health.slots():
        raise HTTPException(404, "this server runs no such forecast")
    try:
        return reply(await health.change(forecast, action, token.name, how, stored))
    except changes.Refused as refusal:
        raise HTTPException(409, str(refusal)) from None
