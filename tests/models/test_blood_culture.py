"""The forecast that follows an event, through the monitor."""

import pytest

from tests.support.bedside import Bedside, admit, at, correct, observe, shipped
from wardwatch.clinical.messages import Discharge, Explain
from wardwatch.simulator.history import History, Outcome
from wardwatch.validation.training.blood_culture_fit import gather_cultures

MILD = {"wbc": 8, "neutrophils": 60, "lymphocytes": 28, "monocytes": 8, "eosinophils": 3}
MILD |= {"platelets": 280, "creatinine": 0.8, "bun": 11, "crp": 15, "bilirubin": 0.4}
GRAVE = {"wbc": 17, "neutrophils": 96, "lymphocytes": 2, "monocytes": 1.5, "eosinophils": 0}
GRAVE |= {"platelets": 80, "creatinine": 2.4, "bun": 48, "crp": 260, "bilirubin": 2.5}
HOUR = 60


def draw(minute, **fields):
    return observe(minute, blood_culture_drawn=1, **fields)


def bedside_after(*messages):
    bedside = Bedside([f for f in shipped() if f.name == "blood_culture"])
    assert not bedside.send(admit(age=75, sex="M"), *messages).faults
    return bedside


def figure(*messages):
    return bedside_after(*messages).bed().figures.get("blood_culture")


@pytest.fixture(scope="module")
def risks():
    return [figure(observe(10, **labs), draw(20)).value for labs in (MILD, GRAVE)]


def test_it_appears_with_the_draw_alerts_once_and_ends_after_three_days(risks):
    assert risks[0] < 0.05 and risks[1] > 0.3
    bedside = bedside_after(observe(10, **GRAVE))
    assert "blood_culture" not in bedside.figures()
    bedside.send(draw(20))
    bedside.wait(71 * HOUR)
    assert bedside.figures()["blood_culture"] == risks[1]
    bedside.wait(80 * HOUR)
    assert "blood_culture" not in bedside.figures()
    story = [(alert.change, alert.priority) for alert in bedside.alerts("blood_culture")]
    assert [step for step in story if step[0] == "raised"] == [("raised", "medium")]
    assert story[-1][0] == "resolved"


def test_results_taken_with_the_draw_count_once_they_arrive(risks):
    assert figure(draw(20)).status == "insufficient_data"
    late = figure(draw(20), observe(20, known=2 * HOUR, **GRAVE))
    assert (late.status, late.value) == ("ok", risks[1])


def test_later_results_change_neither_the_figure_nor_its_reasons(risks):
    bedside = bedside_after(observe(10, **GRAVE), draw(20), observe(90, **MILD))
    assert bedside.figures()["blood_culture"] == risks[1]
    (explained,) = bedside.send(Explain(stay="s", time=at(90), id="why")).explained
    texts = {reason.code: reason.text for reason in explained.explanations[0].reasons}
    assert texts["neutrophils"] == "neutrophils 96% beforehand"


def test_results_from_days_before_are_too_old():
    assert figure(observe(10, **GRAVE), draw(49 * HOUR)).status == "insufficient_data"


@pytest.mark.parametrize("known", [None, 30 * HOUR])
def test_a_second_draw_replaces_the_first_however_late_it_is_heard_of(risks, known):
    first = [observe(10, **MILD), draw(20), observe(19 * HOUR, **GRAVE)]
    assert figure(*first, draw(20 * HOUR, known=known)).value == risks[1]


def test_a_correction_mends_a_figure_that_stands(risks):
    assert figure(observe(10, **GRAVE), draw(20), correct(10, 12 * HOUR, **MILD)).value == risks[0]
    assert not figure(observe(10, **GRAVE), draw(20), correct(20, 50, blood_culture_drawn=None))


def test_training_sees_each_draw_with_the_results_that_the_monitor_used():
    messages = [
        admit(),
        observe(5, weight=90, height=150),
        draw(20),
        observe(20, known=3 * HOUR, **GRAVE),
        observe(4 * HOUR, **MILD),
        draw(50 * HOUR),
        draw(60 * HOUR),  # its result is unknown
        Discharge(stay="s", time=at(70 * HOUR)),
    ]
    outcomes = [Outcome("s", "blood_culture", y, at(t)) for y, t in ((1, 20), (0, 50 * HOUR))]
    cultures = gather_cultures([History("s", messages, outcomes)])
    assert cultures.grew.tolist() == [True, False]
    assert cultures.features()[:, 0].tolist() == [GRAVE["wbc"], MILD["wbc"]]
    assert (cultures.features(["weight", "height"]) == 40).sum() == 2  # the BMI
