"""Fitting the mortality models to some stays. All that is learnt is learnt in here."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

import numpy as np
import torch
import xgboost
from sklearn.preprocessing import TargetEncoder
from torch.nn.functional import binary_cross_entropy_with_logits

from wardwatch.clinical.arrays import Bools, Floats, Ints
from wardwatch.clinical.concepts import VITALS
from wardwatch.clinical.messages import Admit
from wardwatch.models.features import Scaler
from wardwatch.models.frame import CATEGORIES
from wardwatch.models.mortality_inputs import (
    DETAILS,
    FEATURES,
    HOURLY_FEATURES,
    LAST_HOUR,
    Encoding,
    MortalityInputs,
)
from wardwatch.models.recurrent import Cell, Recurrent
from wardwatch.simulator.history import History, released
from wardwatch.validation.labels.mortality import mortality_labels
from wardwatch.validation.training.gather import Hours, OfHour, gather
from wardwatch.validation.training.networks import fit_network, run_network

TREES: dict[str, Any] = {
    "objective": "binary:logistic",
    "max_bin": 64,
    "eta": 0.05,
    "rounds": 300,
    "max_depth": 4,
    "min_child_weight": 20.0,
    "subsample": 0.6,
    "colsample_bytree": 0.2,
    "reg_lambda": 50.0,
}
NETWORK: dict[str, Any] = {"width": 32, "epochs": 8, "dropout": 0.2, "rate": 5e-3, "decay": 0.3}
TREES_SPACE = {
    "eta": (0.03, 0.08),
    "max_depth": (3, 6),
    "min_child_weight": (3.0, 40.0),
    "colsample_bytree": (0.08, 0.4),
    "reg_lambda": (10.0, 200.0),
}
NETWORK_SPACE = {
    "epochs": (6, 24),
    "dropout": (0.1, 0.4),
    "rate": (2e-3, 1e-2),
    "decay": (0.1, 1.0),
}
EARLIER_HOURS = 3  # of each stay are shown to the trees, beside its last
_WIDTH = len(HOURLY_FEATURES)
_REPLAYED = timedelta(hours=LAST_HOUR + 12)  # so that a quiet stay's last hour still closes
_UNENCODED = MortalityInputs({})


@dataclass(frozen=True)
class Cases:
    """Hours of stay, with what is known of each stay. Its arrays follow `hours.stays`."""

    hours: Hours
    died: Bools
    patient: Ints  # equal for one patient's stays, and for their copies
    copied: Bools

    def of(self, stays: Bools) -> "Cases":
        return replace(self, hours=self.hours.where(stays[self.hours.stay]))

    def showing(self, features: Floats) -> "Cases":
        return replace(self, hours=replace(self.hours, features=features))

    @property
    def labels(self) -> Bools:
        return self.died[self.hours.stay]

    @property
    def ends(self) -> Ints:
        """Each stay's last row."""
        return np.array([span.stop - 1 for span in self.hours.spans], int)

    def balanced(self, seed: int) -> "Cases":
        """As many survivors as deaths, drawn at random."""
        stays = self.hours.stay[self.ends]
        kinds = sorted((stays[self.died[stays]], stays[~self.died[stays]]), key=len)
        drawn = np.random.default_rng(seed).choice(kinds[1], len(kinds[0]), replace=False)
        return self.of(np.isin(np.arange(len(self.died)), [*kinds[0], *drawn]))


def gather_cases(
    histories: Iterable[tuple[History, str | None]],
    outcome: str,
    features: OfHour = _UNENCODED.features,
    first_memory: Floats = _UNENCODED.first_memory,
    remember: OfHour = _UNENCODED.remember,
) -> Cases:
    """The first 48 hours of the stays with this outcome. Each comes with the stay it copies."""
    died: dict[str, bool] = {}
    originals: dict[str, str | None] = {}

    def labelled() -> Iterator[History]:
        for history, original in histories:
            labels = mortality_labels(history, outcome)
            admitted = min((m.time for m in history.messages if isinstance(m, Admit)), default=None)
            if admitted and labels.scored.any():
                died[history.stay], originals[history.stay] = bool(labels.positive[0]), original
                early = [m for m in history.messages if released(m) <= admitted + _REPLAYED]
                yield replace(history, messages=early)

    hours = gather(labelled(), features, first_memory, remember)
    keys = [stay.admit.patient or originals[stay.name] or stay.name for stay in hours.stays]
    return Cases(
        hours.where(hours.hour <= LAST_HOUR),
        np.array([died[stay.name] for stay in hours.stays], bool),
        np.unique(keys, return_inverse=True)[1],
        np.array([originals[stay.name] is not None for stay in hours.stays], bool),
    )


class Preparation:
    """Target encoding, and leaving out a vital sign that under half of the stays have.

    Where a vital is charted for only some, having it marks a kind of patient (in the 2012 data,
    one who is not ventilated). Elsewhere everyone has it, and would be taken for that kind.
    """

    def __init__(self, cases: Cases) -> None:
        real = cases.ends[~cases.copied[cases.hours.stay[cases.ends]]]
        features, died = cases.hours.features[real], cases.labels[real]
        names = [feature.name for feature in FEATURES]
        self.left_out = [
            code
            for code in VITALS
            if np.isnan(features[:, names.index(f"{code}.last")]).mean() > 0.5
        ]
        self._blank = [bool(set(f.sources) & set(self.left_out)) for f in FEATURES]
        self.encodings = {c: _encoding(features[:, DETAILS.index(c)], died) for c in CATEGORIES}

    def __call__(self, features: Floats) -> Floats:
        prepared = np.where(self._blank, np.float32(np.nan), features)
        for name, encoding in self.encodings.items():
            prepared[:, DETAILS.index(name)] = encoding(features[:, DETAILS.index(name)])
        return prepared


def _encoding(members: Floats, died: Bools, least: int = 50) -> Encoding:
    """Only for members with so many stays that one stay's own outcome hardly moves the rate."""
    values, counts = np.unique(members[~np.isnan(members)], return_counts=True)
    if len(common := values[counts >= least]) < 2:
        return Encoding()
    rows = np.isin(members, common)
    encoder = TargetEncoder(target_type="continuous", smooth=least)
    encoder.fit(members[rows, None], died[rows].astype(float))
    return Encoding(common.astype(int).tolist(), encoder.encodings_[0].round(4).tolist())


def fit_trees(cases: Cases, prepare: Preparation, parameters: dict[str, Any], seed: int) -> bytes:
    chance, ends = np.random.default_rng(seed), cases.ends
    earlier = chance.random((EARLIER_HOURS, len(ends))) * cases.hours.hour[ends]
    rows = np.concatenate([ends, (ends - earlier.astype(int)).ravel()])
    # The last hour is what stands, so it weighs as much as the others together.
    weights = np.where(np.arange(len(rows)) < len(ends), 1, 1 / EARLIER_HOURS)
    table = xgboost.QuantileDMatrix(
        prepare(cases.hours.features[rows]),
        cases.labels[rows],
        weight=weights,
        max_bin=parameters["max_bin"],
    )
    rest = {name: value for name, value in parameters.items() if name != "rounds"}
    return bytes(xgboost.train(rest | {"seed": seed}, table, parameters["rounds"]).save_raw("ubj"))


class Series:
    """The recurrent network, trained to give the outcome at every hour."""

    def __init__(
        self, cases: Cases, prepare: Preparation, cell: Cell, parameters: dict[str, Any], seed: int
    ) -> None:
        torch.manual_seed(seed)
        self._prepare = prepare
        self.scaler = Scaler.fit(prepare(cases.hours.features[::7])[:, :_WIDTH])
        self.network = Recurrent(_WIDTH, 1, cell, parameters["width"], parameters["dropout"])
        inputs = self._inputs(cases.hours)
        self.network.ignore(torch.from_numpy(~inputs.any(axis=0)))
        targets = torch.tensor(cases.labels, dtype=torch.float32)
        weights = torch.tensor(0.5 + cases.hours.hour / LAST_HOUR, dtype=torch.float32)

        def loss(outputs: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
            return binary_cross_entropy_with_logits(outputs[:, 0], targets[rows], weights[rows])

        epochs = [cases.hours.spans] * parameters["epochs"]
        rate, decay = parameters["rate"], parameters["decay"]
        fit_network(self.network, inputs, epochs, loss, None, seed, rate, decay)

    def __call__(self, hours: Hours) -> Floats:
        return run_network(self.network, self._inputs(hours), hours.spans)[:, 0]

    def _inputs(self, hours: Hours) -> Floats:
        return self.scaler(self._prepare(hours.features)[:, :_WIDTH])
