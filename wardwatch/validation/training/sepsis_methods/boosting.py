"""Weak learners, MambaTabs or small trees, joined by AdaBoost, gradient boosting or bagging.

Each round draws rows by their weights and fits a learner to their targets by least squares, so any
learner works in any mode.
"""

from dataclasses import dataclass

import numpy as np
import torch
from imblearn.over_sampling import SMOTE
from sklearn.tree import DecisionTreeRegressor

from wardwatch.clinical.arrays import Bools, Floats, Ints
from wardwatch.models.mamba import training_device
from wardwatch.models.mambatab import MambaTab
from wardwatch.models.profile import logistic
from wardwatch.validation.training.comparators import Scorer

MODES, LEARNERS = ("adaboost", "gradient", "bagging"), ("mambatab", "tree")
DRAWN, BATCH = 8192, 256  # rows that a learner sees, and that a MambaTab sees at once
NEIGHBOURS = 8


@dataclass(frozen=True)
class Recipe:
    mode: str = "gradient"
    learner: str = "mambatab"
    rounds: int = 5
    shrinkage: float = 0.5
    input_share: float = 0.8
    size: int = 2  # a MambaTab's tokens, or a tree's depth less one
    width: int = 16
    learning_rate: float = 0.005


def oversampled(
    inputs: Floats, labels: Bools, weights: Floats, seed: int
) -> tuple[Floats, Bools, Floats]:
    """SMOTE to equal numbers. The weights add up to a half in each class."""
    rarer = labels == (labels.mean() < 0.5)
    smote = SMOTE(k_neighbors=min(NEIGHBOURS, rarer.sum() - 1), random_state=seed)
    inputs, labels = smote.fit_resample(inputs, labels)
    weights = np.append(weights, np.full(len(labels) - len(weights), weights[rarer].mean()))
    return inputs, labels, weights / (2 * np.bincount(labels, weights)[labels.astype(int)])


def fit_ensemble(recipe: Recipe, inputs: Floats, labels: Bools, prior: Floats, seed: int) -> Scorer:
    """Its scores rank; they are not yet log-odds."""
    chance, signs = np.random.default_rng(seed), np.where(labels, 1.0, -1.0)
    total, members = np.zeros(len(labels)), []
    for _ in range(recipe.rounds):
        targets, weights, say = signs, prior, 1 / recipe.rounds
        if recipe.mode == "adaboost":
            weights = prior * np.exp(-signs * total)
        elif recipe.mode == "gradient":  # of the log loss, whose curvature is at most 1/4
            targets, say = 2 * (labels - logistic(total)), 2 * recipe.shrinkage
        weights = weights / weights.sum()
        rows = chance.choice(len(labels), min(DRAWN, 16 * len(labels)), p=weights)
        learner = _fit_learner(recipe, inputs[rows], targets[rows], chance)
        if recipe.mode != "bagging":
            outputs = learner(inputs)
            if recipe.mode == "adaboost":
                # For votes of ±1 this is ½ ln((1 − ε) / ε), with ε the weighted error.
                edge = np.clip(weights @ (signs * outputs), -0.999, 0.999)
                say = recipe.shrinkage * np.arctanh(edge)
            total += say * outputs
        members.append((say, learner))
    return lambda rows: np.sum([say * learner(rows) for say, learner in members], axis=0)


def _fit_learner(
    recipe: Recipe, inputs: Floats, targets: Floats, chance: np.random.Generator
) -> Scorer:
    count, seed = inputs.shape[1], int(chance.integers(2**31))
    columns: Ints = chance.permutation(count)[: int(np.ceil(recipe.input_share * count))]
    if recipe.learner == "tree":
        tree = DecisionTreeRegressor(max_depth=recipe.size + 1, random_state=seed)
        predict = tree.fit(inputs[:, columns], targets).predict
    else:
        predict = _fit_mambatab(recipe, inputs[:, columns], targets, seed)
    return lambda rows: np.asarray(predict(rows[:, columns]).clip(-1, 1))


def _fit_mambatab(recipe: Recipe, inputs: Floats, targets: Floats, seed: int) -> Scorer:
    def batches(array: Floats, size: int) -> tuple[torch.Tensor, ...]:
        return torch.split(torch.tensor(array, dtype=torch.float32, device=device), size)

    torch.manual_seed(seed)
    device = training_device()
    network = MambaTab(inputs.shape[1], recipe.width, recipe.size).to(device)
    optimiser = torch.optim.AdamW(network.parameters(), recipe.learning_rate, fused=True)
    for rows, wanted in zip(batches(inputs, BATCH), batches(targets, BATCH), strict=True):
        optimiser.zero_grad()
        torch.autograd.backward(torch.nn.functional.mse_loss(network(rows), wanted))
        optimiser.step()
    network.requires_grad_(False)
    return lambda rows: torch.cat([network(batch) for batch in batches(rows, 2048)]).cpu().numpy()
