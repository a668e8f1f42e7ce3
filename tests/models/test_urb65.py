"""The shipped URB65 forecast, through the monitor."""

import copy

import numpy as np
import pytest
from msgspec.structs import replace

from tests.support.bedside import WELL, Bedside, admit, at, observe, shipped
from wardwatch.clinical.messages import Explain, Update
from wardwatch.models.urb65_inputs import LEADS, PARTS
from wardwatch.models.urb65_metrics import ranked_probability_score, transition_table

MILD = WELL | {"dbp": 76, "bun": 11}
SEVERE = MILD | {"resp_rate": 33, "sbp": 94, "dbp": 44, "map": 61, "bun": 70, "heart_rate": 108}


@pytest.fixture
def model():
    return next(f for f in shipped() if f.name == "urb65_24h")


def charted(model, values, hours=8, **details):
    bedside = Bedside([model])
    rounds = [observe(60 * hour + 30, **values) for hour in range(hours)]
    bedside.send(admit(**{"age": 78} | details), *rounds)
    return bedside


def explained(bedside):
    return bedside.send(Explain(stay="s", time=at(0), id="why")).explained[0].explanations[0]


@pytest.mark.parametrize(
    ("values", "age", "score"), [(MILD, 40, 0), (MILD, 78, 1), (SEVERE | {"resp_rate": 18}, 78, 3)]
)
def test_a_steady_patient_is_likeliest_to_keep_their_score(model, values, age, score):
    assert np.argmax(explained(charted(model, values, age=age)).details["scores"]) == score


def test_each_part_has_a_path_whose_interval_holds_a_steady_value(model):
    details = explained(charted(model, MILD)).details
    assert details["leads"] == list(LEADS)
    for part in PARTS:
        low, median, high = (np.array(details[f"{part}.{q}"]) for q in ("low", "median", "high"))
        assert ((low < median) & (median < high)).all()
        assert low[-1] < MILD[part] < high[-1]
        assert high[-1] - low[-1] > high[0] - low[0]


def test_the_scores_add_up_to_the_figure_under_any_calibration(model):
    model = copy.copy(model)
    model.calibration = replace(model.calibration, slope=0.7, intercept=-1.2)
    explanation = explained(charted(model, SEVERE))
    assert sum(explanation.details["scores"]) == pytest.approx(1)
    assert sum(explanation.details["scores"][3:]) == pytest.approx(explanation.value, abs=1e-5)


def test_it_alerts_only_while_the_patient_has_pneumonia(model):
    bedside = charted(model, SEVERE)
    assert bedside.bed().figures["urb65_24h"].flagged
    assert not bedside.alerts("urb65_day3")
    bedside.send(Update(stay="s", time=at(460), pneumonia=True))
    assert bedside.story("urb65_day3") == [(460, "raised")]
    assert "bun" in [reason.code for reason in bedside.alerts("urb65_day3")[0].reasons]
    bedside.send(Update(stay="s", time=at(465), pneumonia=False))
    bedside.send(*(observe(minute, **SEVERE) for minute in range(480, 720, 60)))
    assert bedside.story("urb65_day3")[-1][1] == "resolved"


def test_mild_pneumonia_does_not_alert(model):
    assert not charted(model, MILD, hours=30, pneumonia=True).alerts()


def test_day_3_is_the_rolling_forecast_at_hour_48(model):
    hours = charted(model, SEVERE, hours=51).hours()
    (fixed,) = (hour for hour in hours if "urb65_day3" in hour.figures)
    assert fixed.hour == 48
    assert fixed.figures["urb65_day3"] == fixed.figures["urb65_24h"]


@pytest.mark.parametrize("missing", [*PARTS, "age"])
def test_it_abstains_without_any_part_of_the_score(model, missing):
    values = {code: value for code, value in SEVERE.items() if code != missing}
    bedside = charted(model, values, pneumonia=True, age=None if missing == "age" else 78)
    assert bedside.bed().figures["urb65_24h"].status == "insufficient_data"
    assert not bedside.alerts("urb65_day3")


def test_urea_may_come_in_either_unit(model):
    urea = {code: value for code, value in SEVERE.items() if code != "bun"} | {"urea": 70 / 2.801}
    risks = [charted(model, values).figures()["urb65_24h"] for values in (SEVERE, urea)]
    assert risks[0] == pytest.approx(risks[1], abs=2e-3)


def test_the_ranked_probability_score_grows_with_the_distance():
    sure = np.eye(5)[[0, 0, 0]]
    assert ranked_probability_score(sure, np.array([0, 1, 4])).tolist() == [0, 0.25, 1]


def test_transitions_are_counted():
    table = transition_table(np.array([1, 1, 1, 1]), np.array([1, 2, 2, 2]))
    assert table[1] == pytest.approx([0, 0.25, 0.75, 0, 0], abs=0.01)
    assert table[4].tolist() == [0, 0, 0, 0, 1]
