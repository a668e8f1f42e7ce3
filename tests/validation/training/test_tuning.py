import pytest

from wardwatch.validation.training.tuning import tune

START, SPACE = {"rate": 1.0, "depth": 3, "kept": "as is"}, {"rate": (0.01, 10.0), "depth": (1, 9)}


def test_it_starts_from_the_start_and_returns_the_best_tried():
    tried = []

    def loss(trial):
        tried.append(trial)
        return abs(trial["rate"] - 0.1)

    best = tune(loss, START, SPACE, 0.5, seed=0)
    assert tried[0] == START
    assert best == min(tried, key=lambda trial: abs(trial["rate"] - 0.1))
    assert all(isinstance(trial["depth"], int) for trial in tried)


def test_with_no_budget_nothing_is_tried():
    assert tune(pytest.fail, START, SPACE, 0, seed=0) == START
