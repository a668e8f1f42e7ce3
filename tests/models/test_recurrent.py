import pytest
import torch

from wardwatch.models.recurrent import Recurrent
from wardwatch.models.urb65 import OUTPUTS, unpack
from wardwatch.models.urb65_inputs import FEATURES, PARTS
from wardwatch.models.urb65_network import Urb65Network


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("cell", ["gru", "lstm"])
def test_hour_by_hour_equals_the_whole_stay(cell):
    network, inputs = Recurrent(5, 2, cell).eval(), torch.randn(3, 9, 5)
    state = torch.zeros(3, network.state_size)
    whole, _ = network(inputs, state)
    for hour in range(9):
        output, state = network(inputs[:, hour, None], state)
        assert torch.allclose(output[:, 0], whole[:, hour], atol=1e-6)


def test_an_ignored_input_changes_nothing():
    network, inputs, state = Recurrent(3).eval(), torch.randn(2, 4, 3), torch.zeros(2, 32)
    network.ignore(torch.tensor([False, True, False]))
    usual = network(inputs, state)[0]
    assert torch.equal(network(inputs + torch.tensor([0, 9, 0]), state)[0], usual)
    assert not torch.equal(network(inputs + torch.tensor([9, 0, 0]), state)[0], usual)


def test_urb65_gives_ordered_quantiles_and_only_scores_that_the_age_allows():
    network, inputs = Urb65Network().eval(), 2 * torch.randn(2, 6, len(FEATURES))
    inputs[:, :, len(PARTS)] = torch.tensor([[-1.0], [1.0]])
    outputs, _ = network(inputs, torch.zeros(2, network.state_size))
    log_odds, scores, quantiles = unpack(outputs.reshape(-1, OUTPUTS))
    assert torch.allclose(scores.sum(1), torch.ones(12))
    assert torch.allclose(scores[:, 3:].sum(1), log_odds.sigmoid(), atol=1e-5)
    assert not scores[:6, 4].any() and not scores[6:, 0].any()
    assert (quantiles.diff(dim=1) > 0).all()
