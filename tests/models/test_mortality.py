"""The shipped mortality forecast, through the monitor."""

import numpy as np
import pytest

from tests.support.bedside import WELL, Bedside, admit, at, observe, shipped
from wardwatch.clinical.messages import Explain
from wardwatch.models.mortality_inputs import Encoding

STABLE = WELL | {"gcs": 15, "bun": 14, "creatinine": 0.9, "urine": 90}
FAILING = STABLE | {"gcs": 4, "bun": 80, "creatinine": 3.5, "urine": 5, "lactate": 7, "map": 62}


@pytest.fixture
def bedside():
    return Bedside([f for f in shipped() if f.name == "mortality"])


def chart(bedside, values, start, end):
    bedside.send(*(observe(60 * hour + 30, **values) for hour in range(start, end, 2)))


def figure(bedside):
    return bedside.bed().figures["mortality"]


def explained(bedside):
    return bedside.send(Explain(stay="s", time=at(0), id="why")).explained[0].explanations[0]


def test_it_follows_the_patient_until_48_hours_and_never_alerts(bedside):
    bedside.send(admit(age=80))
    chart(bedside, STABLE, 0, 12)
    before = figure(bedside)
    chart(bedside, FAILING, 12, 48)
    assert before.value < 0.15 and not before.flagged
    assert figure(bedside).value > 0.5 and figure(bedside).flagged
    assert all(alert.model is None for alert in bedside.alerts())


def test_it_then_stands_whatever_happens(bedside):
    bedside.send(admit())
    chart(bedside, STABLE, 0, 48)
    chart(bedside, FAILING, 48, 60)
    bedside.send(observe(60 * 47, known=60 * 60, lactate=12))
    bedside.wait(60 * 200)
    fixed = bedside.hours()[47].figures["mortality"]
    assert fixed.status == "ok"
    assert {hour.figures["mortality"].value for hour in bedside.hours()[47:]} == {fixed.value}
    assert (figure(bedside).value, figure(bedside).status) == (fixed.value, "ok")


@pytest.mark.parametrize("hour", [54, 71, 73, 120])
def test_its_reasons_last_and_do_not_quote_later_readings(bedside, hour):
    bedside.send(admit())
    chart(bedside, FAILING, 0, 48)
    chart(bedside, STABLE, 48, hour + 1)
    bedside.monitor.restore(bedside.monitor.save("s"))
    explanation = explained(bedside)
    texts = [reason.text for reason in explanation.reasons[:4]]
    assert "GCS in the first 48 h" in texts
    assert -3.5 < explanation.baseline < -1  # so the reasons account for the rest
    assert explanation.details == {"days_after_discharge": [0]}


def test_it_stands_as_stale_if_the_readings_were(bedside):
    bedside.send(admit())
    chart(bedside, STABLE, 0, 6)
    chart(bedside, STABLE, 50, 54)
    assert figure(bedside).status == "stale"


def test_a_stay_first_seen_after_48_hours_gets_none(bedside):
    bedside.send(observe(0, **STABLE), received=0)
    assert figure(bedside).status == "ok"
    bedside.send(admit(minute=-60 * 72), observe(1, **STABLE), received=1)
    assert (figure(bedside).value, figure(bedside).status) == (None, "insufficient_data")


def test_the_ward_counts_only_if_training_knew_it(bedside):
    wards = ("CSRU", "csru", "MICU", "North", "South")
    for ward in wards:
        bedside.send(admit(ward, ward=ward), observe(30, ward, **FAILING))
    risk = {ward: bedside.figures(ward)["mortality"] for ward in wards}
    assert risk["csru"] == risk["CSRU"] < risk["MICU"]
    assert risk["North"] == risk["South"]


def test_an_encoding_gives_nothing_for_a_stranger():
    rates = Encoding([5, 9], [0.1, 0.3])(np.array([9, 5, 7, 12, np.nan]))
    np.testing.assert_array_equal(rates, [0.3, 0.1, np.nan, np.nan, np.nan])
