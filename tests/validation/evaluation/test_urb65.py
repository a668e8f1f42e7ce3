"""Each day's outlook is set against the same hour of the next day."""

from types import SimpleNamespace

import numpy as np

from wardwatch.models.frame import COLUMN, NOTHING_CARRIED, PATIENT, Frame
from wardwatch.models.urb65_inputs import PARTS
from wardwatch.validation.evaluation.targets import Truth
from wardwatch.validation.evaluation.urb65 import Outlooks
from wardwatch.validation.labels.urb65 import Course


def always_two(frame, memory):
    bounds = {"low": 40, "median": 50, "high": 60}
    paths = {f"{part}.{q}": np.array([[0, value]]) for part in PARTS for q, value in bounds.items()}
    return {"scores": np.eye(5)[[2]], **paths}


def test_the_confusion_matrix_and_the_errors_of_each_part():
    hours = np.arange(1, 81)
    course = Course(np.tile(hours, (len(PARTS), 1)).T.astype(float), (hours // 24).astype(float))
    outlooks = Outlooks(SimpleNamespace(name="urb65_24h", details=always_two), 0)
    outlooks.admit("s", 1, {"urb65_24h": Truth(hours > 0, hours > 0, course=course)})
    for hour in hours:
        values = np.full((1, len(COLUMN)), hour, np.float32)
        frame = Frame.following(NOTHING_CARRIED[None], values, np.zeros((1, len(PATIENT))))
        outlooks.observe(["s"], np.array([hour]), frame, [np.zeros((1, 0))])
    found = outlooks.figures()
    assert np.argwhere(found["confusion_matrix"]).tolist() == [[2, 2], [3, 2]]
    assert (found["score_accuracy"], found["score_accuracy_if_unchanged"]) == (0.5, 0)
    assert found["errors"]["sbp"] == {
        "forecasts": 2,
        "mean_absolute_error": 12,
        "bias": -10,
        "error_if_unchanged": 24,
        "interval_coverage": 0.5,
    }
