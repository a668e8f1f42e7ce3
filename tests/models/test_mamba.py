import numpy as np
import pytest
import torch
from torch.nn import functional

from wardwatch.models.engines import Network
from wardwatch.models.mamba import Mamba, MambaBlock
from wardwatch.validation.training.networks import export_step


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def test_the_exported_streaming_step_equals_the_full_sequence_pass():
    mamba, inputs = Mamba(6).eval(), torch.randn(5, 50, 6)
    whole, _ = mamba(inputs, torch.zeros(5, mamba.state_size))
    exported = export_step(mamba, 6)
    network, state = Network(exported), np.zeros((5, mamba.state_size), np.float32)
    for hour in range(50):
        outputs, state = network.step(inputs[:, hour].contiguous().numpy(), state)
        assert outputs == pytest.approx(whole[:, hour].numpy(), abs=1e-5)
    assert b".py" not in exported


def test_the_block_equals_the_papers_attention_like_closed_form():
    """y_t = sum over s <= t of C_t . exp(A * (delta_{s+1} + ... + delta_t)) B_s delta_s x_s"""
    block, u = MambaBlock(8, n=3).double(), torch.randn(1, 9, 8).double()
    x, z = block.in_proj(u)[0].chunk(2, dim=-1)
    x = functional.silu(block.conv1d(functional.pad(x.T, (3, 0))).T)
    delta, b, c = block.x_proj(x).split([block.rank, 3, 3], dim=-1)
    delta = functional.softplus(block.dt_proj(delta))
    elapsed = delta.cumsum(0)[:, None] - delta.cumsum(0)[None]
    decay = (elapsed[..., None] * -block.A_log.exp()).exp() * torch.ones(9, 9).tril()[
        ..., None, None
    ]
    y = torch.einsum("tn,tsen,sn,se->te", c, decay, b, delta * x) + block.D * x
    given, _ = block(u, torch.zeros(1, block.state_size).double())
    assert torch.allclose(given[0], block.out_proj(y * functional.silu(z)))
