"""What a forecast leans on here, from one sampled hour of each of some stays.

The model is run afresh over the hours before each, so that an input can be swapped throughout.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from random import Random

import numpy as np

from wardwatch.clinical.arrays import Bools, Floats, Ints
from wardwatch.models import metrics
from wardwatch.models.forecaster import Forecaster
from wardwatch.models.frame import CATEGORIES, COLUMN, PATIENT, Frame
from wardwatch.models.inference import logistic_fit
from wardwatch.stream.monitor.stays import INDEX
from wardwatch.validation.evaluation.judged import Figures
from wardwatch.validation.evaluation.targets import TARGETS, Truth

SAMPLED = 300  # stays with the event, and as many without
FEWEST = 10  # of each
WINDOW = 12  # hours
SHOWN = 10  # inputs
SHUFFLES = 3
_HOURLY_PARTS = 4  # of a frame: values, last, hours_since, previous


@dataclass
class _Example:
    hour: int
    positive: bool
    hours: Floats  # [window, parts, HOURLY]; NaN before the stay began
    patient: Floats | None = None  # None until its hour has closed
    at_trigger: Floats | None = None


class Sampler:
    """An onlooker that keeps an even sample of stays with the event, and one of stays without."""

    def __init__(self, forecaster: Forecaster) -> None:
        self.forecaster, self._target = forecaster, TARGETS[forecaster.name]
        self._window = 1 if forecaster.trigger else forecaster.last_hour or WINDOW
        self._chance = Random(0)
        self._offered, self._chosen = [0, 0], (list[str](), list[str]())
        self._examples: dict[str, _Example] = {}

    def admit(self, stay: str, first_hour: int, truths: Mapping[str, Truth]) -> None:
        if (truth := truths.get(self.forecaster.name)) is None:
            return
        hours = np.flatnonzero(truth.scored) + 1
        hours = hours[(hours >= first_hour) & (hours == (self._target.only_hour or hours))]
        positive = bool(truth.positive[hours - 1].any())
        if not (hours := hours[truth.positive[hours - 1] == positive]).size:
            return
        chosen, place = self._chosen[positive], self._chance.randrange(self._offered[positive] + 1)
        self._offered[positive] += 1
        if len(chosen) == SAMPLED:
            if place >= SAMPLED:
                return
            del self._examples[chosen.pop(place)]
        chosen.append(stay)
        blank = np.full((self._window, _HOURLY_PARTS, len(COLUMN)), np.nan, np.float32)
        self._examples[stay] = _Example(int(self._chance.choice(hours)), positive, blank)

    def observe(self, stays: list[str], hours: Ints, frame: Frame, held: list[Floats]) -> None:
        parts = frame.values, frame.last, frame.hours_since, frame.previous
        for row, stay in enumerate(stays):
            example = self._examples.get(stay)
            if example and 0 <= (back := example.hour - hours[row]) < self._window:
                example.hours[-1 - back] = [part[row] for part in parts]
                if back == 0:
                    example.patient = frame.patient[row].copy()
                    if self.forecaster.trigger and frame.at_trigger is not None:
                        example.at_trigger = frame.at_trigger[row].copy()

    def sample(self) -> "tuple[Sample, Bools] | None":
        seen = [example for example in self._examples.values() if example.patient is not None]
        labels = np.array([example.positive for example in seen], bool)
        if min(labels.sum(), (~labels).sum()) < FEWEST:
            return None
        at_trigger = np.array([e.at_trigger for e in seen]) if self.forecaster.trigger else None
        hours, patient = np.array([e.hours for e in seen]), np.array([e.patient for e in seen])
        return Sample(hours, patient, at_trigger), labels


@dataclass(frozen=True)
class Sample:
    hours: Floats
    patient: Floats
    at_trigger: Floats | None

    def frames(self) -> list[Frame]:
        by_hour = self.hours.transpose(1, 2, 0, 3)
        return [
            Frame(v, last, ago, p, self.patient, self.at_trigger) for v, last, ago, p in by_hour
        ]

    def latest(self, name: str) -> Floats:
        """NaN for a category, and for what the model does not get as a number."""
        if name in PATIENT and name not in CATEGORIES:
            return self.patient[:, PATIENT.index(name)]
        if self.at_trigger is not None and name in INDEX:
            return self.at_trigger[:, INDEX[name]]
        return self.hours[:, -1, 1, COLUMN[name]] if name in COLUMN else self.patient[:, 0] * np.nan

    def shuffled(self, name: str, order: Ints) -> "Sample":
        """With this input's whole course taken from other stays."""

        def swap(array: Floats, column: int | None) -> Floats:
            if column is not None:
                array = array.copy()
                array[..., column] = array[order, ..., column]
            return array

        return Sample(
            swap(self.hours, COLUMN.get(name)),
            swap(self.patient, PATIENT.index(name) if name in PATIENT else None),
            None if self.at_trigger is None else swap(self.at_trigger, INDEX.get(name)),
        )


def reasons(sampler: Sampler) -> tuple[list[Figures], dict[str, tuple[Floats, Floats]]]:
    """The weightiest inputs' figures, and for each its values and weights stay by stay."""
    if (taken := sampler.sample()) is None:
        return [], {}
    (sample, labels), forecaster = taken, sampler.forecaster
    start = np.tile(forecaster.first_memory, (len(labels), 1))

    def skill(frames: Sequence[Frame]) -> float:
        memory = start
        for frame in frames:
            memory = forecaster.remember(frame, memory)
        return metrics.auroc(labels, np.nan_to_num(forecaster.predict(frames[-1], memory)))

    shared = forecaster.attribute(frames := sample.frames(), start)
    weights = np.nan_to_num(shared.weights) * forecaster.calibration.slope
    columns = dict(zip(shared.inputs, weights.T, strict=True))
    names = [name for name in columns if name in INDEX or name in PATIENT]
    names = sorted(names, key=lambda name: -np.abs(columns[name]).mean())[:SHOWN]
    whole, chance = skill(frames), np.random.default_rng(0)
    orders = [chance.permutation(len(labels)) for _ in range(SHUFFLES)]
    figures = [
        {
            "input": name,
            "mean_weight": float(np.abs(columns[name]).mean()),
            "measured": float(np.isfinite(sample.latest(name)).mean()),
            "auroc_lost": whole
            - np.mean([skill(sample.shuffled(name, o).frames()) for o in orders]),
            **_odds_ratio(sample, name, labels),
        }
        for name in names
    ]
    return figures, {name: (sample.latest(name), columns[name]) for name in names}


def _odds_ratio(sample: Sample, name: str, labels: Bools) -> Figures:
    """From the input's lower quartile to its upper, adjusted for age and sex where they vary."""
    values = sample.latest(name).astype(float)
    known = np.isfinite(values)
    if min((known & labels).sum(), (known & ~labels).sum()) < FEWEST:
        return {}
    least, low, high, most = np.quantile(values[known], [0.01, 0.25, 0.75, 0.99])
    low, high = (low, high) if high > low else (least, most)
    others = [sample.latest(other)[known] for other in ("age", "male") if other != name]
    others = [(o - o.mean()) / o.std() for o in others if np.isfinite(o).all() and o.std() > 0]
    inputs = np.column_stack([(values[known].clip(least, most) - low) / (high - low or 1), *others])
    found = logistic_fit(inputs, labels[known], np.arange(known.sum()))[1]
    return {
        "odds_ratio": float(np.exp(found.value)),
        "odds_ratio_interval": np.exp(found.interval).tolist(),
        "between": [low, high],
    }
