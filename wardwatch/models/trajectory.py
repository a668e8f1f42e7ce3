"""The shape of a series over a short window: change, slope, early divergence and volatility."""

from functools import cache

import numpy as np

from wardwatch.clinical.arrays import Floats

ASPECTS = ("change", "slope", "divergence", "volatility", "over_mean", "lowest", "highest")


def slide(window: Floats, newest: Floats) -> Floats:
    """[stays, steps, series], one step on.

    The first value stands for the steps before it, so a short past looks like a long one.
    """
    newest = newest[:, None]
    return np.concatenate([np.where(np.isnan(window[:, 1:]), newest, window[:, 1:]), newest], 1)


def trajectory(window: Floats) -> Floats:
    """[stays, ASPECTS × series] of a window [stays, steps, series], oldest first.

    Early divergence compares the window's first two intervals, not the stay's, which would age.

    >>> trajectory(np.array([[[1.0], [2.0], [6.0]]])).round(2)
    array([[4.  , 2.5 , 3.  , 2.65, 3.  , 1.  , 6.  ]])
    """
    values = np.ascontiguousarray(window.swapaxes(0, 1))  # reductions are quickest on this axis
    steps = len(values)
    centred = values - values.sum(axis=0) / steps
    return np.concatenate(
        [
            values[-1] - values[-2],
            (_slope_weights(steps) * centred).sum(axis=0),
            values[2] - 2 * values[1] + values[0],
            np.sqrt(np.square(centred).sum(axis=0) / (steps - 1)),
            centred[-1],
            values.min(axis=0),
            values.max(axis=0),
        ],
        axis=1,
    )


@cache
def _slope_weights(steps: int) -> Floats:
    """Least squares."""
    times = np.arange(steps, dtype=np.float32)[:, None, None] - (steps - 1) / 2
    return np.asarray(times / np.square(times).sum())
