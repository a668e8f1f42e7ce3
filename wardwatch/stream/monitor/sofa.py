"""Live SOFA: each organ's worst in the last 24 hours, from what the state still holds."""

import numpy as np

from wardwatch.clinical.arrays import Floats, Ints
from wardwatch.clinical.sofa import organ_points
from wardwatch.models.frame import COLUMN
from wardwatch.stream.monitor.readings import central_values
from wardwatch.stream.monitor.stays import HOUR, INDEX, Stays

_DRUGS = ("vasopressor", "dopamine", "dobutamine", "epinephrine", "norepinephrine")
_HIGHEST = (*_DRUGS, "invasive_ventilation", "bilirubin", "creatinine")
_LOWEST = ("platelets", "map", "gcs", "pao2")
_CODES = (*_HIGHEST, *_LOWEST, "fio2")
_CONCEPTS = np.array([INDEX[code] for code in _CODES])
_HOURLY = np.array([COLUMN[code] for code in ("map", "gcs", "urine")])
_HOURS_BACK = np.arange(24)


def live_sofa(stays: Stays, rows: Ints) -> Floats:
    """Points as [stays, organs]."""
    cells = (rows[:, None], slice(None), _CONCEPTS)
    times, values = stays.times[cells], stays.values[cells]  # [stays, codes, newest first]
    recent = times > stays.clock[rows, None, None] - 24 * HOUR
    # A treatment that was started earlier counts for as long as it runs.
    treatments = slice(len(_DRUGS) + 1)
    recent[:, treatments, 1:] = recent[:, treatments, :-1].copy()
    recent[:, treatments, 0] = True
    values = np.where(recent, values, np.nan)
    highest, lowest = np.fmax.reduce(values, axis=2).T, np.fmin.reduce(values, axis=2).T
    worst = {code: (highest if code in _HIGHEST else lowest)[i] for i, code in enumerate(_CODES)}
    worst["pf_ratio"] = 100 * values[:, _CODES.index("pao2"), 0] / values[:, -1, 0]

    # Frequent readings have left the raw few by now, and their hours stand for them.
    hours = central_values(stays, rows[:, None], stays.hour[rows, None] - _HOURS_BACK, _HOURLY)
    for place, code in enumerate(("map", "gcs")):
        worst[code] = np.fmin(worst[code], np.fmin.reduce(hours[:, :, place], axis=1))
    urine = hours[:, :, 2]
    # Sparse charting must not pass for a failing kidney.
    whole_day = (stays.hour[rows] >= 24) & (np.isfinite(urine).sum(axis=1) >= 4)
    worst["urine_24h"] = np.where(whole_day, np.nansum(urine, axis=1), np.nan)
    return organ_points(worst)
