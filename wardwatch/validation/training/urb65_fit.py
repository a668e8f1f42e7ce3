"""Fitting the URB65 network to every hour that has a future on record."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch

from wardwatch.clinical.arrays import Bools, Floats
from wardwatch.models.urb65 import QUANTILES, unpack
from wardwatch.models.urb65_inputs import HORIZON, LEADS, PARTS, to_units
from wardwatch.models.urb65_network import Urb65Network
from wardwatch.validation.labels.urb65 import Course, ahead
from wardwatch.validation.training.gather import Hours
from wardwatch.validation.training.networks import fit_network, run_network

NETWORK: dict[str, Any] = {"rate": 1.2e-2, "decay": 0.1, "paths_weight": 20.0}
NETWORK_SPACE = {"rate": (5e-3, 2e-2), "decay": (0.02, 0.3), "paths_weight": (8.0, 60.0)}


@dataclass(frozen=True)
class Futures:
    """Hours of stay, each with what followed it. NaN is unknown."""

    hours: Hours
    now: Floats  # the score
    later: Floats  # the score a day later
    paths: Floats  # [rows, LEADS, PARTS]: what was charted in that very hour

    @classmethod
    def of(cls, hours: Hours, courses: dict[str, Course]) -> "Futures":
        now, later = np.full((2, len(hours.hour)), np.nan, np.float32)
        paths = np.full((len(now), len(LEADS), len(PARTS)), np.nan, np.float32)
        for span in hours.spans:
            course = courses[hours.stays[hours.stay[span.start]].name]
            rows = np.arange(span.start, span.stop)[hours.hour[span] <= len(course.scores)]
            at = hours.hour[rows] - 1
            now[rows], later[rows] = course.scores[at], ahead(course.scores, HORIZON)[at]
            paths[rows] = np.stack([ahead(course.charted, lead)[at] for lead in LEADS], axis=1)
        return cls(hours, now, later, paths)

    @cached_property
    def judged(self) -> Bools:
        """The spans of a day with a whole score at each end."""
        return np.asarray(~np.isnan(self.now + self.later))


class Fitting:
    """Pinball loss on the paths, and cross-entropy on the scores that are read from them."""

    def __init__(self, futures: Futures, inputs: Floats, tuning: Sequence[slice]) -> None:
        self._inputs, self._tuning = inputs, tuning
        self._paths = torch.from_numpy(to_units(futures.paths))
        self._later = torch.from_numpy(np.nan_to_num(futures.later, nan=-1)).long()
        self._levels = torch.tensor(list(QUANTILES.values()))[:, None, None]
        self._tuning_rows = torch.cat([torch.arange(span.start, span.stop) for span in tuning])
        # Urea is charted far less often than the vitals, and counts as much.
        counts = (~self._paths.isnan()).sum(dim=(0, 1))
        self._part_weights = counts.float().mean() / counts.clamp(min=1)

    def fit(
        self, epochs: Sequence[Sequence[slice]], parameters: dict[str, Any], seed: int
    ) -> Urb65Network:
        torch.manual_seed(seed)
        network = Urb65Network(parameters["cell"])
        network.paths.ignore(torch.from_numpy(~self._inputs.any(axis=0)))

        def loss(outputs: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
            return self._loss(outputs, rows, parameters["paths_weight"])

        rate, decay = parameters["rate"], parameters["decay"]
        fit_network(network, self._inputs, epochs, loss, None, seed, rate, decay)
        return network

    def outputs(self, network: Urb65Network) -> Floats:
        """For the tuning hours."""
        return run_network(network, self._inputs, self._tuning)

    def tuning_loss(self, network: Urb65Network) -> float:
        return float(self._loss(torch.from_numpy(self.outputs(network)), self._tuning_rows, 1))

    def _loss(self, outputs: torch.Tensor, rows: torch.Tensor, paths_weight: float) -> torch.Tensor:
        _, scores, quantiles = unpack(outputs)
        charted, later = self._paths[rows, None], self._later[rows]
        weights = ~charted.isnan() * self._part_weights
        error = charted.nan_to_num() - quantiles
        pinball = ((self._levels - (error < 0).float()) * error * weights).sum()
        surprise = torch.nn.functional.nll_loss(
            (scores + 1e-6).log(), later, ignore_index=-1, reduction="sum"
        )
        return torch.as_tensor(
            paths_weight * pinball / weights.sum().clamp(min=1)
            + surprise / (later >= 0).sum().clamp(min=1)
        )
