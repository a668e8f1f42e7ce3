"""The list of patients who have results and no admission."""

from datetime import datetime

from fastapi import APIRouter, Response
from msgspec import Struct

from wardwatch.api.access import AtStation, Clinician
from wardwatch.api.feeds.store import Draft
from wardwatch.api.wire import Limit, documented, reply
from wardwatch.clinical.messages import Comparator

router = APIRouter(prefix="/v1", tags=["messages"])


class HeldResult(Struct, omit_defaults=True):
    time: datetime
    code: str
    value: float | None
    comparator: Comparator | None = None


class Unadmitted(Struct):
    patient: str | None
    name: str | None
    since: datetime
    stay: str | None  # the provisional stay on which the patient is being monitored
    routine: bool  # an outpatient, or results that came late after a discharge
    held: list[HeldResult]


@router.get("/unadmitted", **documented(list[Unadmitted]))
async def list_unadmitted(station: AtStation, token: Clinician, limit: Limit = 1000) -> Response:
    """Patients with results and no admission: unexpected ones first, and of those the newest."""
    tables = Draft(station.runtime.shared).tables
    rows = [(key, tables.waiting[key]) for key in tables.waiting]
    rows.sort(key=lambda row: (not row[1].routine, row[1].since), reverse=True)
    listed: list[Unadmitted] = []
    for key, waiting in rows:
        patient = tables.patients.get(key)
        stay = patient.open_stay if patient else None
        if patient and token.covers(stay.place.ward if stay and stay.place else None):
            held = [
                HeldResult(entry.message.time, reading.code, reading.value, reading.comparator)
                for entry in waiting.held
                for reading in entry.message.values
            ]
            who, monitored = (patient.label, patient.person.name), stay.id if stay else None
            listed.append(Unadmitted(*who, waiting.since, monitored, waiting.routine, held))
            if len(listed) == limit:
                break
    return reply(listed)
