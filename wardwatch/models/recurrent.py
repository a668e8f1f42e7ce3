"""A GRU or an LSTM, called like `Mamba`. Importing this needs torch; serving runs the export."""

from typing import Literal

import torch
from torch import Tensor, nn

Cell = Literal["gru", "lstm"]


class Recurrent(nn.Module):
    """One recurrent layer between a perceptron and a head that sees both. It starts from zeros.

    `fade` is the share of its state lost each hour. Without it, some units creep on for weeks, far
    beyond the stays that it learnt from, and become a clock.
    """

    def __init__(
        self,
        inputs: int,
        outputs: int = 1,
        cell: Cell = "gru",
        d: int = 32,
        dropout: float = 0.1,
        fade: float = 0,
    ) -> None:
        super().__init__()
        self.state_size = d if cell == "gru" else 2 * d
        self.kept = 1 - fade
        self.dropout = nn.Dropout1d(dropout)
        self.embed = nn.Linear(inputs, d)
        self.cell = nn.GRUCell(d, d) if cell == "gru" else nn.LSTMCell(d, d)
        self.head = nn.Sequential(nn.Linear(2 * d, d), nn.SiLU(), nn.Linear(d, outputs))

    def forward(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """(b, l, inputs) and (b, state_size), to (b, l, outputs) and the state after them."""
        # An input is dropped for a whole stay at a time, or its next hour would give it away.
        x = nn.functional.silu(self.embed(self.dropout(inputs.mT).mT))  # (b, l, d)
        hidden = []
        for hour in x.unbind(1):
            if self.kept < 1:
                state = self.kept * state
            if isinstance(self.cell, nn.GRUCell):
                state = self.cell(hour, state)
            else:
                state = torch.cat(self.cell(hour, state.chunk(2, dim=1)), dim=1)
            hidden.append(state[:, : x.shape[2]])
        return self.head(torch.cat([torch.stack(hidden, dim=1), x], dim=2)), state

    def ignore(self, inputs: Tensor) -> None:
        """Silence inputs, given as a mask, that training never showed: their weights are noise."""
        self.embed.weight.data[:, inputs] = 0
