import numpy as np
import pytest

from tests.support.bedside import WELL, Bedside, admit, at, observe, shipped
from wardwatch.clinical.messages import Explain
from wardwatch.models.deterioration_inputs import PARTS


def bedside_after(*hours):
    bedside = Bedside([f for f in shipped() if f.name == "deterioration_12h"])
    bedside.send(admit(), *(observe(60 * i + 30, **values) for i, values in enumerate(hours)))
    return bedside


def explained(*hours):
    step = bedside_after(*hours).send(Explain(stay="s", time=at(0), id="why"))
    return step.explained[0].explanations[0]


def parts(explanation):
    risks = {part: explanation.details.get(f"part.{part}", [0])[0] for part in PARTS}
    return {part: risk for part, risk in risks.items() if risk}


def falling_pressure(to):
    falls = np.linspace(0, 85 - to, 10).tolist()
    return [WELL | {"map": 85 - fall, "sbp": 122 - 1.4 * fall, "dbp": 67 - fall} for fall in falls]


def test_a_steady_patient_is_never_flagged_and_gets_no_riskier_with_time():
    bedside = bedside_after(*[WELL | {"dbp": 67, "gcs": 15}] * 120)
    figures = [hour.figures["deterioration_12h"] for hour in bedside.hours()]
    assert not any(figure.flagged for figure in figures)
    assert figures[-1].value == pytest.approx(figures[24].value, abs=0.005)
    assert not bedside.alerts()


def test_a_falling_pressure_raises_the_risk_before_it_is_low_and_is_named_as_the_reason():
    explanation = explained(*falling_pressure(65))
    assert explanation.value > 4 * explained(*falling_pressure(85)).value
    assert explanation.reasons[0].text.startswith("mean pressure 65 mmHg, down from")
    risks = parts(explanation)
    assert max(risks, key=risks.get) == "hypotension"


def test_the_risk_does_not_drop_once_an_episode_is_under_way():
    assert explained(*falling_pressure(52)).value > explained(*falling_pressure(65)).value


def test_a_ward_that_charts_no_mean_pressure_is_warned_too():
    hours = [{c: v for c, v in hour.items() if c != "map"} for hour in falling_pressure(62)]
    assert bedside_after(*hours).bed().figures["deterioration_12h"].flagged


def test_falling_oxygen_raises_its_own_part():
    well, ill = (
        explained(*[WELL | {"spo2": v} for v in np.linspace(97, to, 8).tolist()]) for to in (97, 89)
    )
    assert parts(ill)["hypoxaemia"] > 5 * parts(well)["hypoxaemia"]


def test_the_parts_make_up_the_figure_and_attention_covers_the_hours_so_far():
    explanation = explained(*[WELL | {"gcs": 14}] * 5)
    none = np.prod([1 - risk for risk in parts(explanation).values()])
    assert 1 - none == pytest.approx(explanation.value, abs=1e-3)
    attention = explanation.details["attention"]
    assert sum(attention[:5]) == pytest.approx(1, abs=1e-4)


def test_ventilation_holds_until_it_is_stopped_however_long_ago_it_was_charted():
    hours = [WELL | {"gcs": 10, "invasive_ventilation": 1}, *[WELL | {"gcs": 10}] * 90]
    assert set(parts(explained(*hours))) == {"hypotension", "hypoxaemia"}
    assert len(parts(explained(*hours, WELL | {"invasive_ventilation": 0}))) > 2
