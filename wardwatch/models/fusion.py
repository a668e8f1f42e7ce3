"""The Kalman filter's state and an encoder's embedding, fused into log-odds.

    z = W₃ relu(W₁ h_filter + W₂ h_encoder + b)

Importing this needs torch; serving runs the ONNX export.
"""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from wardwatch.clinical.arrays import Bools
from wardwatch.models.deterioration_inputs import FLAGS, LEFT_OUT, PARTS
from wardwatch.models.mamba import Mamba
from wardwatch.models.recurrent import Recurrent
from wardwatch.models.transformer import Transformer

Encoder = Literal["transformer", "mamba", "lstm"]


class Fusion(nn.Module):
    """Called like `Mamba`. The first `filtered` inputs are the filter's state.

    Only the `used` inputs count: the weights of one that training never showed would be noise.
    """

    used: Tensor

    def __init__(
        self,
        encoder: Encoder,
        used: Bools,
        filtered: int,
        outputs: int,
        d: int = 32,
        heads: int = 4,
        window: int = 12,
        dropout: float = 0.1,
    ) -> None:
        super().__init__()
        self.filtered, self.d = filtered, d
        self.register_buffer("used", torch.tensor(used, dtype=torch.float32))
        self.encoder: Transformer | Mamba | Recurrent
        if encoder == "transformer":
            self.encoder = Transformer(len(used), d, heads, window, dropout)
        elif encoder == "mamba":
            self.encoder = Mamba(len(used), d, d, n=3, layers=1, dropout=dropout)
        else:
            self.encoder = Recurrent(len(used), d, "lstm", d, dropout)
        self.state_size = self.encoder.state_size
        self.fuse = nn.Sequential(nn.Linear(filtered + d, 2 * d), nn.ReLU())
        self.head = nn.Linear(2 * d, outputs)

    def forward(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """After the log-odds comes the encoder's attention, if it has any."""
        inputs = inputs * self.used
        encoded, state = self.encoder(inputs, state)
        fused = self.fuse(torch.cat([inputs[..., : self.filtered], encoded[..., : self.d]], dim=2))
        return torch.cat([self.head(fused), encoded[..., self.d :]], dim=2), state


class AnyEpisode(nn.Module):
    """A fusion with a head for each part. It gives their union, then each, then the attention."""

    trained: Tensor

    def __init__(self, fusion: Fusion, trained: Bools) -> None:
        super().__init__()
        self.fusion, self.state_size = fusion, fusion.state_size
        self.register_buffer("trained", torch.tensor(trained, dtype=torch.float32))

    def forward(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        outputs, state = self.fusion(inputs[..., : -len(FLAGS)], state)
        counts = possible_parts(inputs[..., -len(FLAGS) :]) * self.trained
        parts = outputs[..., : len(PARTS)] * counts + LEFT_OUT * (1 - counts)
        return torch.cat([union(parts)[..., None], parts, outputs[..., len(PARTS) :]], dim=2), state


def possible_parts(flags: Tensor) -> Tensor:
    """1 for each part that can happen to a patient with these FLAGS, and would be charted."""
    on_vasopressor, ventilated, gcs_charted = flags.unbind(-1)
    awake = (1 - ventilated) * gcs_charted
    possible = {"vasopressor": 1 - on_vasopressor, "ventilation": awake, "consciousness": awake}
    return torch.stack([possible.get(part, torch.ones_like(awake)) for part in PARTS], dim=-1)


def union(log_odds: Tensor) -> Tensor:
    """The log-odds that any of several independent events happens."""
    hazard = functional.softplus(log_odds).sum(dim=-1) + 1e-5  # −log P(none)
    return hazard + torch.log(1 - torch.exp(-hazard))
