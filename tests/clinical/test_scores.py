from collections import defaultdict

import numpy as np
import pytest

from wardwatch.clinical.scores import CURB65, NEWS2, QSOFA, SIRS, URB65


def points(score, **values):
    """The parts that could be scored."""
    inputs = defaultdict(
        lambda: np.array([np.nan]), {k: np.array([v], float) for k, v in values.items()}
    )
    return {part: p for part, p in zip(score.parts, score.points(inputs)[0], strict=True) if p >= 0}


@pytest.mark.parametrize(
    ("part", "context", "bands"),
    [
        ("resp_rate", {}, {0: 3, 8: 3, 9: 1, 11: 1, 12: 0, 20.4: 0, 20.5: 2, 24: 2, 25: 3}),
        ("spo2", {}, {91: 3, 92: 2, 93: 2, 94: 1, 95: 1, 96: 0, 100: 0}),
        ("spo2", {"scale_2": 1, "oxygen": 0}, {83: 3, 84: 2, 85: 2, 86: 1, 87: 1, 88: 0, 99: 0}),
        ("spo2", {"scale_2": 1, "oxygen": 1}, {83: 3, 92: 0, 93: 1, 94: 1, 95: 2, 96: 2, 97: 3}),
        ("sbp", {}, {90: 3, 91: 2, 100: 2, 101: 1, 110: 1, 111: 0, 219: 0, 220: 3}),
        (
            "heart_rate",
            {},
            {40: 3, 41: 1, 50: 1, 51: 0, 90: 0, 91: 1, 110: 1, 111: 2, 130: 2, 131: 3},
        ),
        ("temperature", {}, {35: 3, 35.1: 1, 36: 1, 36.1: 0, 38.04: 0, 38.05: 1, 39: 1, 39.1: 2}),
    ],
)
def test_news2_bands(part, context, bands):
    assert {value: points(NEWS2, **{part: value}, **context)[part] for value in bands} == bands


def test_news2_reaches_20_and_leaves_missing_parts_unscored():
    worst = {"resp_rate": 30, "spo2": 80, "sbp": 80, "heart_rate": 140, "temperature": 34}
    assert sum(points(NEWS2, oxygen=1, altered=1, **worst).values()) == 20
    assert points(NEWS2, heart_rate=70) == {"heart_rate": 0}


@pytest.mark.parametrize(
    ("score", "part", "without", "with_point"),
    [
        (QSOFA, "resp_rate", {"resp_rate": 21}, {"resp_rate": 22}),
        (QSOFA, "sbp", {"sbp": 101}, {"sbp": 100}),
        (QSOFA, "consciousness", {"altered": 0}, {"altered": 1}),
        (SIRS, "temperature", {"temperature": 38}, {"temperature": 38.1}),
        (SIRS, "temperature", {"temperature": 36}, {"temperature": 35.9}),
        (SIRS, "heart_rate", {"heart_rate": 90}, {"heart_rate": 91}),
        (SIRS, "resp_rate", {"resp_rate": 20, "paco2": 32}, {"paco2": 31}),
        (SIRS, "wbc", {"wbc": 12, "bands": 10}, {"wbc": 8, "bands": 11}),
        (SIRS, "wbc", {"wbc": 4}, {"wbc": 3.9}),
        (URB65, "urea", {"bun": 19.6}, {"bun": 19.7}),
        (URB65, "resp_rate", {"resp_rate": 29}, {"resp_rate": 30}),
        (URB65, "blood_pressure", {"sbp": 90, "dbp": 61}, {"sbp": 89}),
        (URB65, "blood_pressure", {"sbp": 90, "dbp": 61}, {"sbp": 80, "dbp": 60}),
        (CURB65, "age", {"age": 64}, {"age": 65}),
        (CURB65, "consciousness", {"altered": 0}, {"altered": 1}),
    ],
)
def test_one_point_criteria(score, part, without, with_point):
    assert (points(score, **without)[part], points(score, **with_point)[part]) == (0, 1)


def test_half_of_a_criterion_cannot_rule_it_out():
    assert points(URB65, sbp=120) == {}
