import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wardwatch.clinical.sofa import INPUTS, ORGANS, organ_points

VENTILATED = {"invasive_ventilation": 1}


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    ("organ", "code", "bands", "others"),
    [
        ("respiration", "pf_ratio", {400: 0, 399: 1, 300: 1, 299: 2, 50: 2}, {}),
        ("respiration", "pf_ratio", {200: 2, 199: 3, 100: 3, 99: 4}, VENTILATED),
        ("coagulation", "platelets", {150: 0, 149: 1, 100: 1, 99: 2, 50: 2, 20: 3, 19: 4}, {}),
        ("liver", "bilirubin", {1.19: 0, 1.2: 1, 1.95: 1, 2: 2, 6: 3, 11.9: 3, 12: 4}, {}),
        ("cardiovascular", "map", {70: 0, 69.9: 1}, {"vasopressor": 0}),
        ("cardiovascular", "vasopressor", {0: 0, 1: 2}, {"map": 80}),
        ("cardiovascular", "dobutamine", {0: 1, 20: 2}, {"map": 60}),
        ("cardiovascular", "dopamine", {5: 2, 5.1: 3, 15: 3, 15.1: 4}, {}),
        ("cardiovascular", "norepinephrine", {0.01: 3, 0.1: 3, 0.11: 4}, {"vasopressor": 1}),
        ("cardiovascular", "epinephrine", {0.1: 3, 0.11: 4}, {}),
        ("cns", "gcs", {15: 0, 14: 1, 13: 1, 12: 2, 10: 2, 9: 3, 6: 3, 5: 4}, {}),
        ("renal", "creatinine", {1.1: 0, 1.2: 1, 2: 2, 3.4: 2, 3.5: 3, 5: 4}, {}),
        ("renal", "urine_24h", {500: 1, 499: 3, 200: 3, 199: 4}, {"creatinine": 1.5}),
    ],
)
def test_band_edges(organ, code, bands, others, dtype):
    values = {name: np.full(len(bands), value, dtype) for name, value in others.items()}
    points = organ_points(values | {code: np.array(list(bands), dtype)})
    assert points[:, ORGANS.index(organ)].tolist() == list(bands.values())
    assert np.isnan(np.delete(points, ORGANS.index(organ), axis=1)).all()


@given(st.fixed_dictionaries({name: st.floats(0, 1000) for name in INPUTS}))
def test_every_value_falls_in_a_band(values):
    points = organ_points({name: np.array([value]) for name, value in values.items()})
    assert set(points.ravel()) <= {0, 1, 2, 3, 4}
