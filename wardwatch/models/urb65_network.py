"""The URB65 network. Importing this needs torch; serving runs the ONNX export.

    b  stays          l  hours

Lozano-Rojas et al. (2025, doi:10.21203/rs.3.rs-6206449/v1) forecast one value for each part, and
score those. Here each part gets three quantiles, and the scores' probabilities are read from them.
"""

import torch
from torch import Tensor, nn

from wardwatch.models.recurrent import Cell, Recurrent
from wardwatch.models.urb65_inputs import FEATURES, LEADS, PARTS, THRESHOLDS

FADE = 1 / 20
_UREA_POINT = [feature.name for feature in FEATURES].index("bun.point")


class Urb65Network(nn.Module):
    """Its outputs are as `urb65.unpack` reads them."""

    def __init__(self, cell: Cell = "gru", d: int = 48) -> None:
        super().__init__()
        self.paths = Recurrent(len(FEATURES), len(LEADS) * len(PARTS) * 3, cell, d, 0, FADE)
        self.state_size = self.paths.state_size
        self.thresholds = nn.Buffer(torch.from_numpy(THRESHOLDS))
        self.points = nn.Sequential(nn.Linear(3 * len(PARTS) + 1, 24), nn.SiLU(), nn.Linear(24, 4))

    def forward(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        raw, state = self.paths(inputs, state)
        shift, below, above = raw.unflatten(2, (3, len(LEADS), len(PARTS))).unbind(2)
        median = inputs[:, :, None, : len(PARTS)] + shift  # (b, l, LEADS, PARTS)
        below, above = nn.functional.softplus(below), nn.functional.softplus(above)
        quantiles = torch.stack([median - below, median, median + above], dim=2)

        # How far each part will be from scoring. A urea that is not retested keeps its point.
        margins = quantiles[:, :, :, -1].flatten(2) - self.thresholds.repeat(3)
        seen = torch.cat([margins, inputs[:, :, _UREA_POINT, None]], dim=2)
        points = self.points(seen).softmax(dim=2)  # 0 to 3, before age's
        older = (inputs[:, :, len(PARTS), None] + 1) / 2
        never = torch.zeros_like(older)
        scores = older * torch.cat([never, points], 2) + (1 - older) * torch.cat([points, never], 2)

        low, high = (part.sum(dim=2, keepdim=True) + 1e-6 for part in torch.split(scores, 3, 2))
        return torch.cat([high.log() - low.log(), scores, quantiles.flatten(2)], dim=2), state
