"""A small Transformer over a bounded window (Vaswani et al. 2017, arXiv:1706.03762).

    b  stays        l  hours      d  model width
    w  window       h  heads      s  w - 1 + l, the hours that can be attended to

It has one layer, so that an hour's token never changes and the state is just the last w - 1 of
them. Position is a learnt bias for each lag: a position counted from the admission would be a
clock. Importing this needs torch; serving runs the ONNX export.
"""

import torch
from torch import Tensor, nn


class Transformer(nn.Module):
    """Called like `Mamba`. Its first state is all zeros: hours that are never attended to."""

    def __init__(
        self, inputs: int, d: int = 32, heads: int = 4, window: int = 12, dropout: float = 0.1
    ) -> None:
        super().__init__()
        self.d, self.heads, self.window = d, heads, window
        self.state_size = (window - 1) * d
        self.dropout = nn.Dropout1d(dropout)
        self.embed = nn.Sequential(
            nn.Linear(inputs, 2 * d), nn.SiLU(), nn.Linear(2 * d, d), nn.LayerNorm(d)
        )
        self.query, self.key, self.value, self.out = (nn.Linear(d, d) for _ in range(4))
        # Heads start out looking back by different amounts, as in ALiBi (Press et al. 2022).
        self.by_lag = nn.Parameter(-torch.logspace(0, -2, heads)[:, None] * torch.arange(window))
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(d), nn.Linear(d, 2 * d), nn.SiLU(), nn.Linear(2 * d, d)
        )

    def forward(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """(b, l, inputs) and (b, state_size), to (b, l, d + w) and the state after them.

        After each hour's embedding comes its attention to itself and each earlier hour, as the
        mean of the heads.
        """
        hours, w = inputs.shape[1], self.window
        # An input is dropped for a whole stay at a time, or its next hour would give it away.
        x = self.embed(self.dropout(inputs.mT).mT)  # (b, l, d)
        tokens = torch.cat([state.reshape(-1, w - 1, self.d), x], dim=1)  # (b, s, d)
        query, key, value = (
            projected.unflatten(2, (self.heads, -1)).transpose(1, 2)  # (b, h, l or s, d / h)
            for projected in (self.query(x), self.key(tokens), self.value(tokens))
        )

        own = torch.arange(hours)[:, None] + w - 1  # each hour's place among the tokens
        lags = own - torch.arange(w - 1 + hours)  # (l, s)
        position = self.by_lag[:, lags.clamp(0, w - 1)] - 1e4 * ((lags < 0) | (lags >= w))
        blank = tokens.detach().abs().sum(dim=2) == 0  # (b, s)
        scores = query * (self.d / self.heads) ** -0.5 @ key.mT  # QKᵀ / √dₖ: (b, h, l, s)
        attention = (scores + position - 1e4 * blank[:, None, None]).softmax(dim=-1)

        x = x + self.out((attention @ value).transpose(1, 2).flatten(2))
        x = x + self.feed_forward(x)
        drawn = attention.detach().mean(dim=1)[:, own - (w - 1), own - torch.arange(w)]  # (b, l, w)
        return torch.cat([x, drawn], dim=2), tokens[:, hours:].flatten(1)
