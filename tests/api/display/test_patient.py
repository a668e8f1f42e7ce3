import json
import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import tile
from tests.support.server import message, send

pytestmark = pytest.mark.browser


def test_a_septic_course_shows_its_risk_reasons_estimates_and_labs(ward):
    ward.play(2, "sepsis")
    page = ward.screen()
    tile(page, 2).click()
    expect(page.locator("[data-figure=sepsis_6h] .number[data-flagged]")).to_contain_text("%")
    history = page.locator(".history")
    expect(history.locator(".landmark")).to_have_text(["6 h", "12 h", "18 h"])
    expect(page.locator(".reasons li").first).to_contain_text("raises the risk")
    heart = page.locator("[data-vital=heart_rate]")
    for mark in (".dots", ".estimate", ".band"):
        expect(heart.locator(mark)).to_have_attribute("d", re.compile(r"^(\D+[\d.]+){30,}\D*$"))
    expect(page.get_by_role("row", name="Lactate")).to_contain_text("mmol/L")

    page.locator("[data-figure=news2]").click()
    expect(history).to_contain_text("NEWS2 score over time")
    expect(history.locator(".flag").first).to_contain_text("NEWS2")


def test_the_arrow_keys_read_back_the_hours(ward):
    ward.admit(1, well=False, minutes=-150)
    for minutes, rate in ((-120, 61), (-60, 77), (0, 93)):
        ward.observe(1, minutes=minutes, heart_rate=rate)
    page = ward.screen()
    tile(page, 1).click()
    heart = page.locator("[data-vital=heart_rate]")
    expect(heart.locator(".dots")).to_have_attribute("d", re.compile("M.*M"))
    for rate in (77, 61):
        heart.locator(".chart").press("ArrowLeft")
        expect(heart.locator("figcaption")).to_contain_text(f"{rate} at")


def test_a_setting_takes_effect_only_once_saved_and_is_audited(ward):
    ward.admit(1)
    ward.observe(1, spo2=90)
    page = ward.screen()
    tile(page, 1).click()
    score = page.locator("[data-figure=news2] .number")
    expect(score).to_have_text("3")
    page.get_by_label("Comfort care").check()
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_label("Comfort care")).not_to_be_checked()
    page.get_by_label("scale 2").check()
    page.get_by_role("button", name="Save").click()
    expect(score).to_have_text("0")
    expect(page.locator(".tags")).to_have_text("SpO₂ scale 2")
    expect(page.locator(".activity")).to_contain_text("nurse-1")


def test_a_discharged_patient_can_be_read_but_is_not_current(ward):
    ward.admit(1)
    page = ward.screen()
    tile(page, 1).click()
    send(ward.client, message("discharge", ward.stay(1)))
    expect(page.locator(".tags")).to_contain_text("Discharged")
    expect(page.locator(".forecasts .number")).to_have_count(0)


def test_other_patients_alerts_are_still_counted(ward):
    ward.admit(1)
    ward.admit(2)
    page = ward.screen()
    tile(page, 1).click()
    ward.observe(2, potassium=7.1)
    page.get_by_role("link", name="1 high").click()
    expect(tile(page, 2)).to_contain_text("Potassium high")


def test_each_further_forecast_has_its_place(ward, screens):
    ward.admit(1)
    page = screens.blank()
    further = {
        "deterioration_12h": {"value": 0.31, "status": "ok", "flagged": True},
        "urb65_24h": {"value": 0.01, "status": "out_of_scope", "flagged": False},
        "mortality": {"value": 0.042, "status": "ok", "flagged": False},
        "blood_culture": {"value": 0.01, "status": "stale", "flagged": False},
    }

    def with_further(text):
        frame = json.loads(text)
        for bed in frame.get("beds", ()):
            bed["figures"] |= further
        return json.dumps(frame)

    def relay(socket):
        socket.connect_to_server().on_message(lambda text: socket.send(with_further(text)))

    page.route_web_socket("**/v1/ws*", relay)
    page.goto(f"{ward.server.url}/?ward={ward.name}#token={ward.server.token('clinician')}")
    expect(tile(page, 1).locator("[data-figure=deterioration_12h]")).to_contain_text("31%")
    expect(tile(page, 1).locator("[data-figure=mortality]")).to_have_count(0)
    tile(page, 1).click()
    for name, text in zip(further, ("31%", "Does not apply", "4.2%", "Data too old"), strict=True):
        expect(page.locator(f".forecasts [data-figure={name}]")).to_contain_text(text)


def test_deterioration_shows_its_parts_and_the_hours_that_drew_attention(ward):
    ward.play(3, "sepsis")
    page = ward.screen()
    tile(page, 3).click()
    page.locator("[data-figure=deterioration_12h]").click()
    expect(page.locator(".parts div").first).to_have_text(re.compile(r"Low pressure[\d.]+%"))
    expect(page.locator("[data-part=death]")).to_have_count(0)
    expect(page.get_by_role("img", name="Most attention").locator("rect")).to_have_count(12)
