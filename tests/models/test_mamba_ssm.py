"""Against what mamba-ssm 2.3.2's reference path gave for the same weights and inputs."""

import numpy as np
import pytest
import torch

from tests.support.mamba_ssm import RECORDED, RECORDED_SHAPE, results, streamed, worst
from wardwatch.models import mamba


@pytest.fixture
def recorded():
    arrays = {name: torch.from_numpy(array) for name, array in np.load(RECORDED).items()}
    wanted = {k: arrays.pop(k) for k in list(arrays) if k == "y" or k.startswith("grad.")}
    block, u = mamba.MambaBlock(**RECORDED_SHAPE), arrays.pop("u")
    block.load_state_dict(arrays)
    return block, u, wanted


@pytest.fixture
def kernel_calls(monkeypatch):
    """In place of the CUDA kernel, a scan with its layout: channels before hours."""
    calls = []

    def scan(u, delta, a, b, c, d, return_last_state):
        calls.append(u.shape)
        h, ys = torch.zeros(len(u), *a.shape), []
        for t in range(u.shape[2]):
            step = delta[:, :, t, None]
            h = (step * a).exp() * h + step * u[:, :, t, None] * b[:, None, :, t]
            ys.append((h * c[:, None, :, t]).sum(2) + d * u[:, :, t])
        return torch.stack(ys, 2), h

    monkeypatch.setattr(mamba, "fused_scan", lambda device: scan)
    return calls


def test_their_weights_give_their_outputs_and_gradients(recorded):
    block, u, wanted = recorded
    assert worst(results(block, u), wanted) < 1e-5
    block.A_log.data += 0.1
    assert worst(results(block, u), wanted) > 1e-4


def test_so_they_do_through_a_fused_scan(recorded, kernel_calls):
    block, u, wanted = recorded
    assert worst(results(block, u), wanted) < 1e-5
    assert len(kernel_calls) == 1


def test_the_fused_scan_only_starts_a_stay_and_hands_its_state_on(recorded, kernel_calls):
    block, u, wanted = recorded
    assert torch.allclose(streamed(block, u), wanted["y"], atol=1e-5)
    assert len(kernel_calls) == 1


def test_without_cuda_training_stays_on_the_cpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert mamba.training_device() == "cpu"
    assert mamba.fused_scan("cpu") is None
