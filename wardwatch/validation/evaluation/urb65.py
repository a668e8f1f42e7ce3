"""Tomorrow's URB65 and its four parts, as forecast at the end of each day of stay."""

from collections.abc import Mapping

import numpy as np

from wardwatch.clinical.arrays import Floats, Ints
from wardwatch.models.forecaster import Forecaster
from wardwatch.models.frame import COLUMN, Frame
from wardwatch.models.urb65_inputs import HORIZON, PARTS
from wardwatch.validation.evaluation.judged import Figures
from wardwatch.validation.evaluation.targets import Truth
from wardwatch.validation.labels.urb65 import Course

_SCORES = len(PARTS) + 1


class Outlooks:
    """An onlooker. `number` is the forecaster's place in the monitor."""

    def __init__(self, forecaster: Forecaster, number: int) -> None:
        self._forecaster, self._number = forecaster, number
        self._courses: dict[str, Course] = {}
        self._scores: list[tuple[float, float, float]] = []  # forecast, today's, tomorrow's
        self._parts: list[Floats] = []  # [PARTS, (low, median, high, today's, tomorrow's)]

    def admit(self, stay: str, first_hour: int, truths: Mapping[str, Truth]) -> None:
        if (truth := truths.get(self._forecaster.name)) and truth.course:
            self._courses[stay] = truth.course

    def observe(self, stays: list[str], hours: Ints, frame: Frame, held: list[Floats]) -> None:
        if not (due := hours % HORIZON == 0).any():
            return
        details = self._forecaster.details(frame.of(due), held[self._number][due])
        for place, row in enumerate(np.flatnonzero(due).tolist()):
            course, now = self._courses.get(stays[row]), hours[row] - 1
            if course is None or now + HORIZON >= len(course.scores):
                continue
            likeliest = details["scores"][place].argmax()
            self._scores.append((likeliest, course.scores[now], course.scores[now + HORIZON]))
            bounds = [
                [details[f"{p}.{q}"][place, -1] for p in PARTS] for q in ("low", "median", "high")
            ]
            today = frame.last[row, [COLUMN[part] for part in PARTS]]
            self._parts.append(np.transpose([*bounds, today, course.charted[now + HORIZON]]))

    def figures(self) -> Figures:
        scores = np.reshape(self._scores, (-1, 3))
        forecast, today, tomorrow = scores[np.isfinite(scores).all(axis=1)].astype(int).T
        if not len(forecast):
            return {}
        confusion = np.zeros((_SCORES, _SCORES), int)
        np.add.at(confusion, (tomorrow, forecast), 1)
        errors = {}
        for part, rows in zip(PARTS, np.swapaxes(self._parts, 0, 1), strict=True):
            low, median, high, last, truth = rows[np.isfinite(rows).all(axis=1)].T
            if len(truth):
                errors[part] = {
                    "forecasts": len(truth),
                    "mean_absolute_error": np.abs(median - truth).mean(),
                    "bias": (median - truth).mean(),
                    "error_if_unchanged": np.abs(last - truth).mean(),
                    "interval_coverage": ((low <= truth) & (truth <= high)).mean(),
                }
        return {
            "confusion_matrix": confusion.tolist(),  # a row for each true score
            "score_accuracy": (forecast == tomorrow).mean(),
            "score_accuracy_if_unchanged": (today == tomorrow).mean(),
            "errors": errors,
        }
