"""Our Mamba block against mamba-ssm's own, on the CPU.

    python -m tests.support.mamba_ssm SOURCE

SOURCE is mamba-ssm's unpacked source distribution, which needs einops. Its compiled parts are never
loaded: its block runs on `selective_scan_ref`, the plain torch against which it tests its kernel.
This prints the largest differences, and records one small case for tests/models/test_mamba_ssm.py.
"""

import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType
from unittest.mock import MagicMock, patch

import numpy as np
import torch

from wardwatch.models.mamba import MambaBlock

RECORDED = Path(__file__).with_suffix(".npz")
RECORDED_SHAPE = {"d": 8, "n": 3}


def load(source):
    """Their block's class, and their reference scan."""
    package = sys.modules["mamba_ssm"] = ModuleType("mamba_ssm")
    package.__path__ = [str(source / "mamba_ssm")]
    sys.modules["selective_scan_cuda"] = sys.modules["mamba_ssm.ops.triton.layer_norm"] = (
        MagicMock()
    )
    module = import_module("mamba_ssm.modules.mamba_simple")
    scan = import_module("mamba_ssm.ops.selective_scan_interface").selective_scan_ref
    module.selective_scan_fn, module.selective_state_update = scan, None
    return module.Mamba, scan


def results(block, u):
    """The outputs, and every parameter's gradient."""
    block.zero_grad()
    ours = isinstance(block, MambaBlock)
    y = block(u, torch.zeros(len(u), block.state_size))[0] if ours else block(u)
    y.square().sum().backward()
    return {"y": y.detach()} | {f"grad.{k}": p.grad.clone() for k, p in block.named_parameters()}


def worst(found, wanted):
    """The largest difference, relative to its array's largest value."""
    return max(float((found[k] - v).abs().max() / v.abs().max()) for k, v in wanted.items())


def streamed(block, u):
    state, outputs = torch.zeros(len(u), block.state_size), []
    for hour in u.split(1, dim=1):
        output, state = block(hour, state)
        outputs.append(output)
    return torch.cat(outputs, dim=1).detach()


def main(source):
    their_block, scan = load(source)
    torch.manual_seed(0)
    for d, n, hours in ((32, 4, 336), (48, 16, 60), (*RECORDED_SHAPE.values(), 12)):
        theirs, ours = their_block(d, n, use_fast_path=False), MambaBlock(d, n)
        u = torch.randn(2, hours, d)
        for giver, taker in ((ours, theirs), (theirs, ours)):
            for parameter in giver.parameters():
                parameter.data += 0.2 * torch.randn_like(parameter)  # A and D start out regular
            taker.load_state_dict(giver.state_dict())
            wanted = results(theirs, u)
            with patch("wardwatch.models.mamba.fused_scan", lambda device: scan):
                handed_over = worst(results(ours, u), wanted)
            hourly = worst({"y": streamed(ours, u)}, {"y": wanted["y"]})
            print(
                f"d={d} n={n} {hours} h, weights from {'ours' if giver is ours else 'theirs'}: "
                f"own scan {worst(results(ours, u), wanted):.1e}, hour by hour {hourly:.1e}, "
                f"through their scan {handed_over:.1e}"
            )
    np.savez(RECORDED, u=u, **wanted, **theirs.state_dict())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
