import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.bedside import admit, at, correct, observe
from wardwatch.clinical.messages import Discharge
from wardwatch.models.deterioration_inputs import PARTS
from wardwatch.simulator.history import History, Outcome
from wardwatch.validation.labels.deterioration import deterioration_labels


def labelled(*messages, hours=40, outcomes=()):
    end = Discharge(stay="s", time=at(60 * hours))
    return deterioration_labels(History("s", [admit(), *messages, end], list(outcomes)))


def hourly(code, by_hour):
    return [observe(60 * hour, **{code: value}) for hour, value in by_hour.items()]


def hours_of(flags):
    return (np.flatnonzero(flags) + 1).tolist()


def inside(labels, part):
    return hours_of(labels.inside[:, PARTS.index(part)])


def test_the_twelve_hours_before_an_episode_are_positive_and_the_episode_is_not_scored():
    labels = labelled(*hourly("map", {19: 70, 20: 64, 21: 60, 22: 62, 23: 65}))
    assert inside(labels, "hypotension") == [21, 22]
    assert hours_of(labels.positive & labels.scored) == list(range(9, 21))
    assert hours_of(labels.scored) == [*range(1, 21), *range(23, 29)]


@pytest.mark.parametrize(
    ("part", "messages", "hours"),
    [
        ("hypotension", hourly("map", {5: 50, 6: 65, 7: 50, 9: 50}), []),
        ("hypotension", hourly("map", {5: 50, 6: 50}), [6, 7, 8, 9, 10]),
        ("hypotension", [*hourly("map", {5: 50, 6: 50}), observe(330, map=90)], []),
        ("hypotension", [*hourly("map", {5: 50, 6: 50}), correct(360, 900, map=80)], []),
        (
            "hypotension",
            [observe(60 * h, sbp=s, dbp=48) for h, s in enumerate([90] * 3 + [130])],
            [2],
        ),
        ("hypoxaemia", hourly("spo2", {5: 89, 6: 89, 7: 90}), [6]),
        ("vasopressor", hourly("vasopressor", {10: 1, 11: 0}), [10, 11, 12, 13, 14, 15]),
        ("ventilation", hourly("invasive_ventilation", {3: 1, 4: 0}), [1, 2, 3, 4, 5, 6, 7, 8]),
        ("consciousness", hourly("gcs", {2: 15, 6: 13, 10: 12, 12: 14}), [10, 11]),
        ("consciousness", hourly("gcs", {2: 15, 30: 12}), []),
        (
            "consciousness",
            [*hourly("gcs", {2: 15, 10: 3}), observe(550, invasive_ventilation=1)],
            [],
        ),
    ],
)
def test_each_kind_of_episode(part, messages, hours):
    assert inside(labelled(*messages), part) == hours


def test_a_death_just_after_the_stay_counts_and_its_last_hours_are_scored():
    labels = labelled(outcomes=[Outcome("s", "hospital_death", 1, at(60 * 40 + 30))])
    assert hours_of(labels.positive & labels.scored) == list(range(29, 41))


def test_a_death_known_only_to_the_day_has_no_hour():
    labels = labelled(outcomes=[Outcome("s", "hospital_death", 1, at(60 * 48))])
    assert not labels.positive.any()


def test_an_empty_history_has_no_hours():
    assert deterioration_labels(History("s", [])).scored.shape == (0,)


@given(st.lists(st.sampled_from([60, 70]), min_size=1, max_size=40))
def test_the_label_equals_the_plain_definition_on_an_hourly_chart(pressures):
    labels = labelled(*hourly("map", dict(enumerate(pressures, 1))), hours=len(pressures))
    met = [i > 0 and pressures[i - 1] == pressures[i] == 60 for i in range(len(pressures))]
    for i in range(len(pressures)):
        assert labels.scored[i] == (not met[i] and i + 12 < len(pressures))
        assert labels.positive[i] == any(met[i + 1 : i + 13])
