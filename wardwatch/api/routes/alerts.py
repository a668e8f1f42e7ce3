"""Alerts as they stand, and every change to them."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Response
from msgspec import Struct

from wardwatch.api.access import AtStation, Viewer, chosen_wards, shown
from wardwatch.api.station import Station
from wardwatch.api.tokens import Token
from wardwatch.api.wire import Limit, Paging, Problem, Wards, documented, reply
from wardwatch.stream.records import Alert

router = APIRouter(prefix="/v1", tags=["alerts"])


class AlertChanges(Struct):
    cursor: str  # give it as `after` to go on; it stays the same once there is no more
    changes: list[Alert]


@router.get("/alerts", **documented(list[Alert]))
async def list_alerts(
    paging: Paging,
    station: AtStation,
    token: Viewer,
    ward: Wards,
    stay: str | None = None,
    only_open: Annotated[bool, Query(alias="open")] = False,
) -> Response:
    """One row for each alert as it stands, oldest first. Only an admin is given shadow alerts."""
    page = station.view.archive.page(
        Alert,
        chosen_wards(token, ward),
        paging.before,
        paging.limit,
        stay=stay,
        open=only_open or None,
        shadow=None if token.role == "admin" else False,
    )
    page.rows = [shown(alert, token.sees_identities) for alert in page.rows]
    return paging.reply(page)


@router.get("/alerts/{alert_id}/changes", **documented(list[Alert]))
async def list_changes_of_alert(station: AtStation, token: Viewer, alert_id: str) -> Response:
    """The alert after each of its changes, oldest first."""
    alert = visible_alert(station, token, alert_id)
    changes = (each for each in station.view.archive.history(alert.stay) if each.id == alert.id)
    return reply([shown(change, token.sees_identities) for change in changes])


@router.get("/changes", **documented(AlertChanges, also={400: Problem}))
async def list_changes(
    station: AtStation, token: Viewer, after: str = "", limit: Limit = 1000
) -> Response:
    """Every alert change after a cursor, in order, for a reader that polls."""
    changes = station.view.changes(after, limit)
    alerts = [shown(c.alert, token.sees_identities) for c in changes if _may_see(token, c.alert)]
    return reply(AlertChanges(changes[-1].cursor if changes else after, alerts))


def visible_alert(station: Station, token: Token, alert_id: str) -> Alert:
    alert = station.view.alert(alert_id)
    if alert is None or not _may_see(token, alert):
        raise HTTPException(404, "there is no such alert on the token's wards")
    return alert


def _may_see(token: Token, alert: Alert) -> bool:
    return token.covers(alert.ward) and (token.role == "admin" or not alert.shadow)
