"""Fitting a recurrent network to whole stays, and exporting its single step."""

import copy
import logging
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from wardwatch.clinical.arrays import Floats

PIECE_HOURS, PIECES_PER_BATCH = 60, 64
# Given the outputs for some rows, and those rows' numbers.
Loss = Callable[[Tensor, Tensor], Tensor]


@contextmanager
def _flushing_denormals() -> Iterator[None]:
    """Decaying states are several times slower without. It changes all arithmetic, so it ends."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@_flushing_denormals()
def fit_network(
    network: nn.Module,
    inputs: Floats,
    epochs: Sequence[Sequence[slice]],
    loss: Loss,
    tuning_loss: Callable[[], float] | None,
    seed: int,
    learning_rate: float = 4e-3,
    weight_decay: float = 0.1,
    device: str = "cpu",
) -> None:
    """Train `network(inputs, state)`, and leave it as it was at its lowest `tuning_loss`, if any.

    Each epoch lists the stays to learn from, as spans of rows. Long stays are cut into pieces that
    each start from a blank state, so the state learns nothing from how long it has been running.
    Only the network goes to `device`, and it comes back: `loss` always works on the CPU.
    """
    network.to(device)
    chance = np.random.default_rng(seed)
    schedule = [_shuffled_batches(spans, chance) for spans in epochs]
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=weight_decay, fused=True)
    steps = max(20, sum(map(len, schedule)))
    pace = torch.optim.lr_scheduler.OneCycleLR(optimiser, learning_rate, steps, pct_start=0.15)
    best, kept = np.inf, network.state_dict()
    for epoch, batches in enumerate(schedule):
        network.train()
        for batch in batches:
            optimiser.zero_grad()
            torch.autograd.backward(loss(*_forward(network, inputs, batch)))
            nn.utils.clip_grad_norm_(network.parameters(), 1)
            optimiser.step()
            pace.step()
        if tuning_loss and 2 * epoch >= len(schedule) - 1 and (reached := tuning_loss()) < best:
            best, kept = reached, copy.deepcopy(network.state_dict())
    network.load_state_dict(kept)
    network.cpu()


def run_network(network: nn.Module, inputs: Floats, spans: Sequence[slice]) -> Floats:
    """[rows, outputs], each whole stay from a blank state."""
    network.eval()
    by_length = sorted(spans, key=lambda span: span.stop - span.start)
    with torch.no_grad():
        parts = [_forward(network, inputs, batch) for batch in _batches(by_length)]
    outputs, rows = (torch.cat(part) for part in zip(*parts, strict=True))
    return np.asarray(outputs[rows.argsort()].numpy())


def export_step(network: nn.Module, inputs: int) -> bytes:
    """ONNX for one hour of any number of stays, as `engines.Network` runs it."""
    stays = {0: torch.export.Dim("stays")}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program: Any = torch.onnx.export(
            _OneHour(network).eval(),
            (torch.zeros(3, inputs), _blank_state(network, 3)),
            input_names=["inputs", "state"],
            output_names=["outputs", "next_state"],
            dynamic_shapes=(stays, stays),
            verbose=False,
        )
    model = program.model_proto
    graph = model.graph
    for part in (graph, *graph.node, *graph.value_info, *graph.input, *graph.output):
        del part.metadata_props[:]  # stack traces, with the paths of whoever trained it
    return bytes(model.SerializeToString())


class _OneHour(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        outputs, state = self.network(inputs[:, None], state)
        return outputs[:, 0], state


def _blank_state(network: Any, stays: int) -> Tensor:
    return torch.zeros(stays, network.state_size)


def _forward(network: nn.Module, inputs: Floats, batch: list[slice]) -> tuple[Tensor, Tensor]:
    rows = pad_sequence([torch.arange(s.start, s.stop) for s in batch], True, padding_value=-1)
    device = next(network.parameters()).device
    given = (torch.from_numpy(inputs)[rows], _blank_state(network, len(batch)))
    outputs, _ = network(*(tensor.to(device) for tensor in given))
    return outputs.cpu()[rows >= 0], rows[rows >= 0]


def _shuffled_batches(spans: Sequence[slice], chance: np.random.Generator) -> list[list[slice]]:
    """Not grouped by length, which would save padding: length goes with outcome."""
    pieces = []
    for span in spans:
        count = -((span.start - span.stop) // PIECE_HOURS)
        edges = np.linspace(span.start, span.stop, count + 1).astype(int).tolist()
        pieces += [slice(start, stop) for start, stop in pairwise(edges)]
    return _batches([pieces[number] for number in chance.permutation(len(pieces))])


def _batches(spans: list[slice]) -> list[list[slice]]:
    return [spans[i : i + PIECES_PER_BATCH] for i in range(0, len(spans), PIECES_PER_BATCH)]
