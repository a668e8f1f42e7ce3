"""Mamba: a selective state-space model (Gu and Dao 2023, arXiv:2312.00752, Algorithm 2).

    b  stays          l  hours           d  model width
    e  inner width    n  state size      k  convolution length

The recurrence is written once, for any number of hours and from any state: training gives it whole
stays, and serving one hour at a time. As in the authors' code, B is discretised by Euler's rule
and not the paper's zero-order hold. Importing this needs torch; serving runs the ONNX export.
"""

import math
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

Scan = Callable[..., tuple[Tensor, Tensor]]


def fused_scan(device: str) -> Scan | None:
    """mamba-ssm's CUDA kernel for the recurrence, if the `gpu` extra is installed."""
    if device != "cuda" or not find_spec("mamba_ssm"):
        return None
    return cast(Scan, import_module("mamba_ssm").selective_scan_fn)


def training_device() -> str:
    return "cuda" if torch.cuda.is_available() and fused_scan("cuda") else "cpu"


class MambaBlock(nn.Module):
    """Its parameters are named and shaped as those of `mamba_ssm.Mamba(d, n, k, expand)`."""

    def __init__(self, d: int, n: int, k: int = 4, expand: int = 2) -> None:
        super().__init__()
        e, rank = expand * d, math.ceil(d / 16)
        self.e, self.n, self.k, self.rank = e, n, k, rank
        self.state_size = (k - 1 + n) * e
        self.in_proj = nn.Linear(d, 2 * e, bias=False)
        self.conv1d = nn.Conv1d(e, e, k, groups=e)
        self.x_proj = nn.Linear(e, rank + 2 * n, bias=False)
        self.dt_proj = nn.Linear(rank, e)
        self.A_log = nn.Parameter(torch.arange(1.0, n + 1).log().repeat(e, 1))
        self.D = nn.Parameter(torch.ones(e))
        self.out_proj = nn.Linear(e, d, bias=False)
        # Steps start larger than in language models: what matters here is hours to a day old.
        step = torch.empty(e).uniform_(math.log(0.02), math.log(0.3)).exp()
        self.dt_proj.bias.data = step.expm1().log()

    def forward(self, u: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """(b, l, d) and (b, state_size), to the same."""
        hours = u.shape[1]
        held = state.reshape(-1, self.k - 1 + self.n, self.e)
        recent, h = torch.split(held, [self.k - 1, self.n], dim=1)
        x, z = self.in_proj(u).chunk(2, dim=-1)  # (b, l, e) each

        padded = torch.cat([recent, x], dim=1)  # (b, k - 1 + l, e)
        taps = self.conv1d.weight[:, 0]  # (e, k): causal, and each channel on its own
        x = cast(Tensor, self.conv1d.bias)
        for start, tap in enumerate(taps.unbind(1)):
            x = torch.addcmul(x, padded[:, start : start + hours], tap)
        x = functional.silu(x)

        # Selection: the step, and what is written and read, all depend on the input.
        delta, B, C = self.x_proj(x).split([self.rank, self.n, self.n], dim=-1)
        delta = functional.softplus(self.dt_proj(delta))  # (b, l, e)
        y, h = self._scan(x, delta, B, C, h)

        state = torch.cat([padded[:, hours:], h], dim=1).flatten(1)
        return self.out_proj(y * functional.silu(z)), state

    def _scan(
        self, x: Tensor, delta: Tensor, B: Tensor, C: Tensor, h: Tensor
    ) -> tuple[Tensor, Tensor]:
        A = -self.A_log.exp()  # (e, n)
        # The kernel can start only from a blank state, and passes no gradient through the last.
        if (fused := fused_scan(x.device.type)) and not h.any():
            y, h = fused(x.mT, delta.mT, A, B.mT, C.mT, self.D, return_last_state=True)
            return y.mT, h.mT
        decay = torch.exp(delta[:, :, None] * A.T)  # Ā = exp(ΔA): (b, l, n, e)
        drive = (delta * x)[:, :, None] * B[..., None]  # B̄x = ΔBx: (b, l, n, e)
        states = []
        for decay_t, drive_t in zip(decay.unbind(1), drive.unbind(1), strict=True):
            h = decay_t * h + drive_t  # h = Āh + B̄x
            states.append(h)
        y = (torch.stack(states, dim=1) * C[..., None]).sum(dim=2) + self.D * x  # y = Ch + Dx
        return y, h


class Mamba(nn.Module):
    """Residual Mamba blocks between a perceptron and a linear head. Its first state is zeros."""

    def __init__(
        self,
        inputs: int,
        outputs: int = 1,
        d: int = 32,
        n: int = 4,
        layers: int = 2,
        dropout: float = 0.1,
    ) -> None:
        super().__init__()
        blocks = [MambaBlock(d, n) for _ in range(layers)]
        self.state_size = sum(block.state_size for block in blocks)
        self.dropout = nn.Dropout1d(dropout)
        self.embed = nn.Sequential(nn.Linear(inputs, 4 * d), nn.SiLU(), nn.Linear(4 * d, d))
        self.blocks = nn.ModuleList(blocks)
        self.norms = nn.ModuleList(nn.RMSNorm(d, eps=1e-5) for _ in blocks)
        self.head = nn.Sequential(nn.RMSNorm(d, eps=1e-5), nn.Linear(d, outputs))

    def forward(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """(b, l, inputs) and (b, state_size), to (b, l, outputs) and the state after them."""
        # An input is dropped for a whole stay at a time, or its next hour would give it away.
        x = self.embed(self.dropout(inputs.mT).mT)
        states = list(state.chunk(len(self.blocks), dim=1))
        for layer, (norm, block) in enumerate(zip(self.norms, self.blocks, strict=True)):
            change, states[layer] = block(norm(x), states[layer])
            x = x + change
        return self.head(x), torch.cat(states, dim=1)
