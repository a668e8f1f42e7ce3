"""Wards, stays and the reasons behind their forecasts."""

from collections import Counter
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Response
from msgspec import Struct
from msgspec.structs import asdict

from wardwatch.api.access import AtStation, Viewer, chosen_wards, shown, visible_bed
from wardwatch.api.wire import Problem, Wards, documented, reply
from wardwatch.clinical.concepts import CONCEPTS
from wardwatch.clinical.messages import Explain
from wardwatch.clinical.units import readable
from wardwatch.stream.records import Alert, Audit, Bed, Explained, Hour

router = APIRouter(prefix="/v1", tags=["stays"])
LANDMARK_HOUR = 48


class Ward(Struct):
    ward: str | None
    beds: int


class ConceptSummary(Struct):
    label: str
    kind: str
    unit: str
    decimals: int


class Stay(Bed, kw_only=True):
    """A bed with its past, oldest first."""

    hours: list[Hour]
    landmark: Hour | None  # the hour at which `urb65_day3` and `mortality` are fixed
    alerts: list[Alert]  # each as it stands
    changes: list[Alert]
    audit: list[Audit]


@router.get("/concepts", **documented(dict[str, ConceptSummary]))
async def list_concepts(_: Viewer) -> Response:
    """How to name and print each code's values."""
    return reply(
        {
            code: ConceptSummary(
                concept.label, concept.kind, readable(concept.unit), concept.decimals
            )
            for code, concept in CONCEPTS.items()
        }
    )


@router.get("/wards", **documented(list[Ward]))
async def list_wards(station: AtStation, token: Viewer) -> Response:
    """The wards that have open stays."""
    counts = Counter(bed.ward for bed in station.view.beds.values() if token.covers(bed.ward))
    return reply([Ward(ward, counts[ward]) for ward in sorted(counts, key=lambda w: w or "")])


@router.get("/stays", **documented(list[Bed]))
async def list_stays(station: AtStation, token: Viewer, ward: Wards) -> Response:
    """Every open stay as it stands."""
    wards = chosen_wards(token, ward)
    beds = (bed for bed in station.view.beds.values() if wards is None or bed.ward in wards)
    return reply([shown(bed, token.sees_identities) for bed in beds])


@router.get("/stays/{stay:path}", **documented(Stay))
async def get_stay(
    station: AtStation,
    token: Viewer,
    stay: str,
    hours: Annotated[int, Query(ge=0, le=100_000, description="How many of the latest")] = 744,
) -> Response:
    """One stay, open or discharged, with its hours, alerts and audit trail."""
    bed, archive = visible_bed(station, token, stay), station.view.archive
    identities = token.sees_identities
    changes = [shown(alert, identities) for alert in archive.history(stay) if not alert.shadow]
    return reply(
        Stay(
            **asdict(shown(bed, identities)),
            hours=[shown(hour, identities) for hour in archive.hours(stay, hours)],
            landmark=next((shown(h, identities) for h in archive.hour(stay, LANDMARK_HOUR)), None),
            alerts=list({alert.id: alert for alert in changes}.values()),
            changes=changes,
            audit=archive.page(Audit, stay=stay).rows if identities else [],
        )
    )


@router.get(
    "/explanations/{stay:path}",
    **documented(Explained, also=dict.fromkeys((409, 429, 503, 504), Problem)),
)
async def explain_stay(station: AtStation, token: Viewer, stay: str) -> Response:
    """Why each of the stay's forecasts stands where it does now."""
    discharged = visible_bed(station, token, stay).discharged
    answer = None if discharged else await station.ask(Explain, stay)
    if not isinstance(answer, Explained):
        raise HTTPException(409, "the stay is no longer monitored")
    return reply(shown(answer, token.sees_identities))
