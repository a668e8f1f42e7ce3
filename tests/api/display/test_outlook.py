import pytest
from playwright.sync_api import expect

from tests.support.browser import tile
from tests.support.server import admit, observe, send

pytestmark = pytest.mark.browser

SEVERE = {"resp_rate": 28, "sbp": 98, "dbp": 46, "heart_rate": 104, "gcs": 9, "bun": 64}


def test_what_was_fixed_at_48_hours_is_still_shown_days_later(ward):
    stay, start = ward.stay(1), -60 * 80
    send(
        ward.client,
        admit(stay, minutes=start, ward=ward.name, bed="1", age=81, simulated=True),
        *(observe(stay, minutes=minutes, **SEVERE) for minutes in range(start + 30, 0, 120)),
    )
    page = ward.screen()
    tile(page, 1).click()
    outlook = page.locator(".outlook")

    page.locator(".figures [data-figure=urb65_24h]").click()
    expect(outlook.locator("[data-figure=urb65_day3]")).to_contain_text("% Fixed at 48 h")
    expect(outlook.get_by_role("row", name="Chance").get_by_role("cell")).to_have_count(5)
    expect(outlook.get_by_role("row", name="Urea nitrogen").get_by_role("cell")).to_have_count(6)

    page.locator(".figures [data-figure=mortality]").click()
    expect(outlook).to_contain_text("in this hospital stay. Fixed at 48 h")
    expect(page.locator(".reasons")).to_contain_text("GCS in the first 48 h")

    on_a_wall = ward.server.client("display").get(f"/v1/stays/{stay}").json()["landmark"]["figures"]
    assert "urb65_day3" in on_a_wall and "mortality" not in on_a_wall
