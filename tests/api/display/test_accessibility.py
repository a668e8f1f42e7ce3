from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.browser import TABLET, WALL, tile

pytestmark = pytest.mark.browser
CONTRAST = Path(__file__).with_name("contrast.js").read_text()
WCAG_AA = 4.5
# Numbers that spill out of their cell, and pages that scroll sideways.
SPILT = """() => [...document.querySelectorAll(".vital, .figures, .bar, main, .tiles, .card")]
    .filter((box) => box.scrollWidth > box.clientWidth + 1).map((box) => box.className)"""


def assert_legible(page):
    texts = page.evaluate(CONTRAST)
    assert len(texts) > 50
    assert [(text, ratio) for text, ratio in texts if ratio < WCAG_AA] == []
    assert page.evaluate(SPILT) == []


@pytest.mark.parametrize(("theme", "size"), [("light", WALL), ("dark", TABLET)])
def test_every_text_fits_and_has_wcag_aa_contrast(ward, theme, size):
    ward.play(1, "sepsis")
    for bed in (2, 3, 6):
        ward.admit(bed)
    ward.admit(4, age=9)
    ward.admit(5, well=False)
    ward.observe(2, heart_rate=188, sbp=208, dbp=118, spo2=100)
    ward.observe(3, resp_rate=22, heart_rate=112, spo2=95)
    ward.observe(6, potassium=2)
    page = ward.screen(theme=theme, size=size)
    expect(page.locator("html")).to_have_attribute("data-theme", theme)
    for bed, priority in ((2, "high"), (3, "medium"), (6, "low")):
        expect(tile(page, bed)).to_have_attribute("data-priority", priority)
    assert_legible(page)

    for bed in (2, 3, 6):
        page.get_by_role("button", name=f"Acknowledge: Bed {bed}").click()
        page.get_by_label("Artefact").check()
        assert_legible(page)
        page.keyboard.press("Enter")
        expect(tile(page, bed).locator("[data-unanswered]")).to_have_count(0)
    assert_legible(page)

    tile(page, 1).click()
    expect(page.locator(".reasons li").first).to_be_visible()
    assert_legible(page)
    page.locator("button[data-figure=news2]").click()
    expect(page.locator(".flag").first).to_be_attached()
    assert_legible(page)


def test_the_theme_can_be_chosen_and_is_remembered(ward):
    page = ward.screen(theme="light")
    page.get_by_role("button", name="Dark theme").click()
    page.reload()
    expect(page.locator("html")).to_have_css("color-scheme", "dark")


def tab_to(page, target):
    for _ in range(30):
        page.keyboard.press("Tab")
        if target.evaluate("element => element === document.activeElement"):
            expect(target).to_have_css("outline-style", "solid")
            return
    pytest.fail("the Tab key never got there")


def test_an_alert_can_be_answered_and_a_patient_opened_by_keyboard_alone(ward):
    ward.admit(1)
    ward.observe(1, potassium=7.1)
    page = ward.screen()
    acknowledge = page.get_by_role("button", name="Acknowledge: Bed 1")
    tab_to(page, acknowledge)
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.locator("dialog")).to_have_count(0)
    expect(acknowledge).to_be_focused()

    page.keyboard.press("Enter")
    tab_to(page, page.get_by_label("Assessing the patient"))
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator(".card")).to_contain_text("Treatment under way")

    tab_to(page, tile(page, 1))
    page.keyboard.press("Enter")
    tab_to(page, page.get_by_role("link", name="Board"))
    page.keyboard.press("Enter")
    expect(tile(page, 1)).to_be_visible()


def test_focus_stays_on_a_bed_as_the_order_changes(ward):
    for bed in (1, 2, 3):
        ward.admit(bed)
    page = ward.screen()
    tile(page, 3).focus()
    ward.observe(3, potassium=7.1)
    expect(page.locator(".tile h2")).to_have_text(["Bed 3", "Bed 1", "Bed 2"])
    expect(tile(page, 3)).to_be_focused()
    expect(page.locator("[aria-live=assertive]")).to_contain_text("Bed 3: Potassium high")
