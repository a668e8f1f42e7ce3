import pytest
from playwright.sync_api import expect

from tests.support.browser import tile

pytestmark = pytest.mark.browser


def answer(page, action, *choices):
    page.get_by_role("button", name=action).click()
    for choice in choices:
        page.get_by_role("dialog").get_by_label(choice, exact=True).check()
    return page.get_by_role("dialog").get_by_role("button", name=action)


def test_an_alert_acknowledged_on_one_screen_changes_on_another(ward):
    ward.admit(4)
    desk, wall = ward.screen(), ward.screen(role="display", name="wall")
    expect(wall.get_by_text("No open alerts")).to_be_visible()
    ward.observe(4, potassium=7.1)
    for page in (desk, wall):
        expect(tile(page, 4).locator(".alarm[data-unanswered]")).to_contain_text("Potassium high")
        expect(page.locator(".card")).to_contain_text("Potassium 7.1 mmol/L")
        expect(page).to_have_title("*** 1 unanswered · Wardwatch")

    answer(desk, "Acknowledge", "Doctor informed").click()
    expect(desk.get_by_role("dialog")).to_have_count(0)
    expect(wall.locator(".card")).to_contain_text("Acknowledged by nurse-1 · Doctor informed")
    expect(wall.locator("[data-unanswered]")).to_have_count(0)
    expect(wall).to_have_title("Wardwatch")


def test_related_alerts_are_grouped_and_can_be_answered_apart(ward):
    ward.admit(1)
    ward.observe(1, potassium=7.1, glucose=40)
    page = ward.screen()
    expect(page.get_by_role("group", name="laboratory").locator(".alert")).to_have_count(2)
    submit = answer(page, "Acknowledge", "Treatment under way")
    page.get_by_role("checkbox", name="Potassium high").uncheck()
    submit.click()
    expect(page.locator("[data-kind=glucose_low]")).to_contain_text("Acknowledged")
    states = {alert["kind"]: alert["state"] for alert in ward.alerts(1)}
    assert (states["glucose_low"], states["potassium_high"]) == ("acknowledged", "raised")


def test_getting_worse_breaks_through_a_snooze(ward):
    ward.admit(1)
    ward.observe(1, minutes=-1, potassium=6.6)
    page = ward.screen()
    answer(page, "Snooze", "Assessing the patient", "1 h").click()
    expect(page.locator(".card")).to_contain_text("Snoozed until")
    ward.observe(1, potassium=8)
    expect(page.locator(".card[data-unanswered]")).to_contain_text("Got worse")


def test_an_answer_to_an_alert_that_has_since_got_worse_is_refused(ward):
    ward.admit(1)
    ward.observe(1, minutes=-1, potassium=6.6)
    page = ward.screen()
    submit = answer(page, "Acknowledge", "Expected for this patient")
    ward.observe(1, potassium=8)
    expect(page.locator(".card")).to_contain_text("Got worse")
    submit.click()
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("not recorded")
    expect(dialog).to_contain_text("Potassium 8.0 mmol/L")
    assert ward.alerts(1)[0]["state"] == "raised"
    submit.click()
    expect(page.locator(".card")).to_contain_text("Acknowledged")


def test_the_second_of_two_nurses_is_told_that_the_first_answered(ward):
    ward.admit(1)
    ward.observe(1, potassium=7.1)
    first, second = ward.screen(), ward.screen(name="nurse-2")
    late = answer(second, "Acknowledge", "Artefact")
    answer(first, "Acknowledge", "Treatment under way").click()
    expect(second.locator(".card")).to_contain_text("Acknowledged by nurse-1")
    late.click()
    expect(second.get_by_role("dialog").get_by_role("alert")).to_contain_text("nurse-1")
    assert ward.alerts(1)[0]["answer"] == "treating"


def test_sound_is_off_until_chosen_and_then_gives_the_priority_its_burst(ward):
    ward.admit(1)
    ward.observe(1, potassium=7.1)
    page = ward.screen()
    page.evaluate("""() => {
        const { start } = OscillatorNode.prototype;
        window.pulses = 0;
        OscillatorNode.prototype.start = function (at) {
            document.body.dataset.pulses = ++pulses;
            start.call(this, at);
        };
    }""")
    clock = page.locator(".clock")
    for _ in range(2):
        expect(clock).not_to_have_text(clock.inner_text())
    assert page.evaluate("pulses") == 0
    page.get_by_role("button", name="Sound off").click()
    expect(page.locator("body")).to_have_attribute("data-pulses", "10")
