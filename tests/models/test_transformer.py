import numpy as np
import pytest
import torch
from torch.nn import functional

from wardwatch.models.deterioration_inputs import LEFT_OUT, PARTS
from wardwatch.models.engines import Network
from wardwatch.models.fusion import AnyEpisode, Fusion, union
from wardwatch.models.trajectory import ASPECTS, trajectory
from wardwatch.models.transformer import Transformer
from wardwatch.validation.training.networks import export_step


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def from_blank(network, inputs):
    return network(inputs, torch.zeros(len(inputs), network.state_size))[0]


def test_it_equals_torchs_own_attention_over_the_window():
    network, inputs = Transformer(5, d=8, heads=2, window=4).eval(), torch.randn(3, 9, 5)
    x = network.embed(inputs)[:, -4:]
    query, key, value = (
        layer(x).unflatten(2, (2, 4)).transpose(1, 2)
        for layer in (network.query, network.key, network.value)
    )
    bias = network.by_lag.flip(1)[:, None]
    mixed = functional.scaled_dot_product_attention(query[:, :, -1:], key, value, bias)
    last = x[:, -1] + network.out(mixed.flatten(1))
    expected = last + network.feed_forward(last)
    assert torch.allclose(from_blank(network, inputs)[:, -1, :8], expected, atol=1e-5)


def test_attention_adds_up_over_the_hours_there_have_been_and_tells_no_time():
    network = Transformer(5, d=8, window=4).eval()
    outputs = from_blank(network, torch.randn(1, 1, 5).expand(1, 6, 5))[0]
    assert (outputs[:, 8:] > 0).sum(dim=1).tolist() == [1, 2, 3, 4, 4, 4]
    assert torch.allclose(outputs[:, 8:].sum(dim=1), torch.ones(6))
    assert torch.allclose(outputs[:, :8], outputs[0, :8], atol=1e-5)


def test_the_exported_streaming_step_equals_the_full_sequence_pass():
    fusion = Fusion("transformer", np.ones(7, bool), 2, len(PARTS))
    network = AnyEpisode(fusion, np.ones(len(PARTS), bool)).eval()
    inputs = torch.cat([torch.randn(5, 30, 7), torch.randint(2, (5, 30, 3))], dim=2)
    whole = from_blank(network, inputs)
    step, state = Network(export_step(network, 10)).step, np.zeros((5, fusion.state_size), "f4")
    for hour in range(30):
        outputs, state = step(inputs[:, hour].contiguous().numpy(), state)
        assert outputs == pytest.approx(whole[:, hour].numpy(), abs=1e-4)


@pytest.mark.parametrize("encoder", ["transformer", "mamba", "lstm"])
def test_only_trained_and_possible_parts_and_seen_inputs_count(encoder):
    fusion = Fusion(encoder, np.array([True, True, False]), 1, len(PARTS))
    network = AnyEpisode(fusion, np.array(PARTS) != "death").eval()
    awake, ventilated, other = [1.0, 2, 0, 0, 0, 1], [1.0, 2, 0, 1, 1, 1], [1.0, 2, 3, 0, 0, 1]
    outputs = from_blank(network, torch.tensor([[awake], [ventilated], [other]]))[:, 0]
    counted = [np.array(PARTS)[row[1:7].numpy() > LEFT_OUT].tolist() for row in outputs]
    assert counted[:2] == [list(PARTS[:-1]), ["hypotension", "hypoxaemia"]]
    assert torch.allclose(outputs[0], outputs[2])


def test_the_union_is_the_chance_of_any():
    risks = torch.tensor([0.2, 0.5, 0.01])
    assert union(risks.logit()).sigmoid() == pytest.approx(1 - 0.8 * 0.5 * 0.99, abs=1e-4)


def test_the_trajectory_features_are_the_papers():
    y = np.random.default_rng(0).normal(size=8)
    found = dict(zip(ASPECTS, trajectory(y[None, :, None])[0], strict=True))
    assert found["change"] == y[-1] - y[-2]
    assert found["slope"] == pytest.approx(np.polyfit(range(8), y, 1)[0], abs=1e-6)
    assert found["divergence"] == pytest.approx(np.diff(y, 2)[0])
    assert found["volatility"] == pytest.approx(y.std(ddof=1))
