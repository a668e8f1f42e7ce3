import numpy as np
import pytest

from wardwatch.models.kalman import LEVEL_KEPT, TREND_KEPT, Kalman, learn_kalman

TRANSITION = np.array([[LEVEL_KEPT, 1], [0, TREND_KEPT]])
KALMAN = Kalman(mean=[80], spread=[10], q_level=[0.05], q_trend=[0.004], r=[0.2])


def filtered(readings):
    state = KALMAN.first_state()
    for reading in readings:
        state, _ = KALMAN.update(KALMAN.predict(state), np.array([reading]))
    return KALMAN.estimates(state)[0]


def test_it_agrees_with_conditioning_the_whole_gaussian():
    readings = np.array([82, 85, np.nan, np.nan, 97, 96, np.nan, 104])
    powers = [np.linalg.matrix_power(TRANSITION, n) for n in range(600)]
    steady = sum(power @ np.diag([0.05, 0.004]) @ power.T for power in powers)
    by_lag = np.array([(powers[lag] @ steady)[0, 0] for lag in range(8)])
    seen = np.flatnonzero(~np.isnan(readings))
    between = by_lag[np.abs(seen[:, None] - seen)] + 0.2 * np.eye(len(seen))
    weights = np.linalg.solve(between, by_lag[7 - seen])
    level, sd, _ = filtered(readings)
    assert level == pytest.approx(80 + weights @ (readings[seen] - 80), rel=1e-4)
    assert sd == pytest.approx(10 * np.sqrt(by_lag[0] - weights @ by_lag[7 - seen]), rel=1e-3)


def test_it_follows_a_trend_and_grows_unsure_in_a_gap():
    rising = [80 + 3 * hour for hour in range(12)]
    _, sd, trend = filtered(rising)
    assert trend > 0.5
    assert sd < filtered(rising + [np.nan] * 6)[1] <= filtered([np.nan] * 300)[1]


def test_em_recovers_the_noise_through_gaps():
    chance = np.random.default_rng(0)
    state, levels = np.zeros((150, 2)), []
    for _ in range(260):
        state = state @ TRANSITION.T + chance.normal(0, [2, 0.6], state.shape)
        levels.append(state[:, 0])
    readings = 80 + np.transpose(levels[200:]) + chance.normal(0, 5, (150, 60))
    readings[chance.random(readings.shape) < 0.3] = np.nan
    kalman = learn_kalman(readings[..., None], rounds=100)
    noise = kalman.spread[0] * np.sqrt([kalman.r[0], kalman.q_level[0], kalman.q_trend[0]])
    assert noise == pytest.approx([5, 2, 0.6], rel=0.25)
