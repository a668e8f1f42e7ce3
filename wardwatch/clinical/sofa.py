"""The bands of the Sequential Organ Failure Assessment (Vincent et al., Intensive Care Med 1996).

They score one moment. The monitor and the hindsight labels each take the worst of 24 hours.
"""

from collections.abc import Mapping
from functools import cache

import numpy as np

from wardwatch.clinical.arrays import Floats

ORGANS = ("respiration", "coagulation", "liver", "cardiovascular", "cns", "renal")
# Concept codes, but for `pf_ratio` (PaO2 over the fraction of oxygen) and `urine_24h` (mL).
INPUTS = (
    "pf_ratio",
    "invasive_ventilation",
    "platelets",
    "bilirubin",
    "map",
    "vasopressor",
    "dopamine",
    "dobutamine",
    "epinephrine",
    "norepinephrine",
    "gcs",
    "creatinine",
    "urine_24h",
)


def organ_points(values: Mapping[str, Floats]) -> Floats:
    """Points from 0 to 4, as (n, organs), for arrays of n moments. NaN is "no data", both ways.

    An input left out is missing throughout. A `vasopressor` of unknown kind or dose scores 2,
    the least that any drug scores.

    >>> organ_points({"platelets": np.array([95.0]), "map": np.array([71.0])}).tolist()
    [[nan, 2.0, nan, 0.0, nan, nan]]
    """
    missing = np.full(len(next(iter(values.values()))), np.nan)
    given = {name: values.get(name, missing) for name in INPUTS}

    breathing = _below(given["pf_ratio"], (100, 200, 300, 400))
    breathing = np.minimum(breathing, np.where(given["invasive_ventilation"] == 1, 4, 2))

    dopamine = given["dopamine"]
    catecholamine = np.fmax(given["epinephrine"], given["norepinephrine"])
    circulation = _below(given["map"], (70,))
    circulation[(dopamine > 0) | (given["dobutamine"] > 0) | (given["vasopressor"] == 1)] = 2
    circulation[(dopamine > 5) | (catecholamine > 0)] = 3
    circulation[(dopamine > 15) | (catecholamine > 0.1 + 1e-7)] = 4

    output = _below(given["urine_24h"], (200, 500))
    kidneys = np.fmax(_from(given["creatinine"], (1.2, 2, 3.5, 5)), output + 2 * (output > 0))

    return np.stack(
        [
            breathing,
            _below(given["platelets"], (20, 50, 100, 150)),
            _from(given["bilirubin"], (1.2, 2, 6, 12)),
            circulation,
            _below(given["gcs"], (6, 10, 13, 15)),
            kidneys,
        ],
        axis=1,
    )


def _from(values: Floats, limits: tuple[float, ...]) -> Floats:
    """How many of the rising limits each value reaches."""
    reached = _edges(limits).searchsorted(values, side="right")
    return np.where(np.isnan(values), np.nan, reached)


@cache
def _edges(limits: tuple[float, ...]) -> Floats:
    # The allowance keeps a limit that was stored as float32, or converted, in its own band.
    return np.array([limit * (1 - 1e-6) for limit in limits])


def _below(values: Floats, limits: tuple[float, ...]) -> Floats:
    return len(limits) - _from(values, limits)
