"""Bayesian search for hyperparameters, within a time budget."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any

import optuna
from msgspec import Meta

Seconds = Annotated[int, Meta(ge=0, le=7 * 24 * 3600)]
# Each range is searched on a log scale, and holds whole numbers if its ends do.
Space = Mapping[str, tuple[float, float]]


def tune(
    loss: Callable[[dict[str, Any]], float],
    start: Mapping[str, Any],
    space: Space,
    seconds: float,
    seed: int,
) -> dict[str, Any]:
    """`start`, with the values from `space` that gave the lowest loss.

    `start` is tried first, so the result is never worse. A trial under way is finished, so the
    budget can be overrun by one trial. With no budget nothing is tried.
    """
    if seconds <= 0:
        return dict(start)

    def attempt(trial: optuna.Trial) -> float:
        drawn = {
            name: trial.suggest_int(name, low, high, log=True)
            if isinstance(low, int) and isinstance(high, int)
            else trial.suggest_float(name, low, high, log=True)
            for name, (low, high) in space.items()
        }
        return loss({**start, **drawn})

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(n_startup_trials=5, seed=seed))
    study.enqueue_trial({name: start[name] for name in space})
    study.optimize(attempt, timeout=seconds)
    return {**start, **study.best_params}
