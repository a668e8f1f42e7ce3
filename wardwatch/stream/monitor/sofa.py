"""Live SOFA: each organ's worst in the last 24 hours, from what the state still holds."""

import numpy as np

from wardwatch.clinical.arrays import Floats, Ints
from wardwatch.clinical.sofa import organ_points
from wardwatch.models.frame import COLUMN
from wardwatch.stream.monitor.readings import central_values
from wardwatch.stream.monitor.stays import HOUR, INDEX, READINGS_KEPT, Stays

_DRUGS = ("vasopressor", "dopamine", "dobutamine", "epinephrine", "norepinephrine")
_HIGHEST = (*_DRUGS, "bilirubin", "creatinine")
_LOWEST = ("platelets", "map", "gcs")
_CODES = (*_HIGHEST, *_LOWEST)
_CELLS = np.arange(READINGS_KEPT)[:, None, None] * len(INDEX) + [[INDEX[c]] for c in _CODES]
_HOURLY = np.array([COLUMN[code] for code in ("map", "gcs", "urine", "vasopressor")])
_BREATHING = np.array([COLUMN[code] for code in ("pao2", "fio2", "invasive_ventilation")])
_HOURS_BACK = np.arange(24)
_FIO2_HOLDS = 4 * HOUR


def live_sofa(stays: Stays, rows: Ints) -> Floats:
    """Points as [stays, organs]."""
    cells = _CELLS + rows * stays.times[0].size
    times, values = (
        stays.times.take(cells),
        stays.values.take(cells),
    )  # [newest first, codes, stays]
    since = stays.clock[rows] - 24 * HOUR
    recent = times > since
    # A treatment that was started earlier counts for as long as it runs.
    treatments = slice(len(_DRUGS))
    recent[1:, treatments] = recent[:-1, treatments].copy()
    recent[0, treatments] = True
    values = np.where(recent, values, np.nan)
    highest, lowest = np.fmax.reduce(values), np.fmin.reduce(values)
    worst = {code: (highest if code in _HIGHEST else lowest)[i] for i, code in enumerate(_CODES)}

    # Frequent readings have left the raw few by now, and their hours stand for them.
    hours = central_values(stays, rows, stays.hour[rows] - _HOURS_BACK[:, None], _HOURLY)
    for place, code, pick in (
        (0, "map", np.fmin),
        (1, "gcs", np.fmin),
        (3, "vasopressor", np.fmax),
    ):
        worst[code] = pick(worst[code], pick.reduce(hours[:, :, place]))
    urine = hours[:, :, 2]
    # Sparse charting must not pass for a failing kidney.
    whole_day = (stays.hour[rows] >= 24) & (np.isfinite(urine).sum(axis=0) >= 4)
    worst["urine_24h"] = np.where(whole_day, np.nansum(urine, axis=0), np.nan)

    points = organ_points(worst)
    if (sampled := stays.times[rows, 0, INDEX["pao2"]] > since).any():
        points[sampled, 0] = _respiration(stays, rows[sampled])
    return points


def _respiration(stays: Stays, rows: Ints) -> Floats:
    """The worst of the day's blood gases, each with the oxygen and ventilation of its own time."""
    hours = stays.hour[rows, None] - _HOURS_BACK
    hourly = central_values(stays, rows[:, None], hours, _BREATHING)
    middles = stays.origin[rows, None] + HOUR * (hours + 0.5)

    def readings(place: int, code: str) -> tuple[Floats, Floats]:
        """Times and values, newest first: the raw few, then the hours from before them."""
        times, values = stays.times[rows, :, INDEX[code]], stays.values[rows, :, INDEX[code]]
        let_go = (middles + HOUR / 2 < times[:, -1:]) & ~np.isnan(hourly[:, :, place])
        older = np.where(let_go, middles, -np.inf)
        return np.hstack([times, older]), np.hstack([values, hourly[:, :, place]])

    drawn, pao2 = readings(0, "pao2")
    stay, gas = np.nonzero(drawn > stays.clock[rows, None] - 24 * HOUR)

    def at_the_draw(place: int, code: str, holds: float) -> Floats:
        times, values = readings(place, code)
        age = drawn[stay, gas, None] - times[stay]
        usable = (age >= 0) & (age < holds)
        return np.where(usable.any(axis=1), values[stay, usable.argmax(axis=1)], np.nan)

    inputs = {
        "pf_ratio": 100 * pao2[stay, gas] / at_the_draw(1, "fio2", _FIO2_HOLDS + 1),
        "invasive_ventilation": at_the_draw(2, "invasive_ventilation", np.inf),
    }
    worst = np.full(len(rows), np.nan)
    np.fmax.at(worst, stay, organ_points(inputs)[:, 0])
    return worst
