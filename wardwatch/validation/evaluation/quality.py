"""What the data held, and what the monitor made of it all."""

from collections import Counter

import numpy as np
import polars as pl

from wardwatch.clinical.concepts import CONCEPTS, HOURLY
from wardwatch.validation.evaluation.cohort import Cohort
from wardwatch.validation.evaluation.judged import Figures
from wardwatch.validation.evaluation.ward import PER_100_DAYS

FEWEST_STAYS = 20  # with an input, for its values to be shown
STRANGE = 2.5  # times a typical value, up or down: more than illness does to a whole ward's median
COMMONEST = 10
# These are measured mostly in the few in whom they are far from normal.
_SELECTIVE = ("troponin_i", "troponin_t", "crp", "procalcitonin", "bands", "ck", "ck_mb", "o2_flow")


def quality(cohort: Cohort, unmapped: Counter[str]) -> Figures:
    summary, people = cohort.summary, cohort.people
    inputs: dict[str, Figures] = {}
    for code, column in zip(HOURLY, cohort.inputs.T, strict=True):
        values, concept = column[~np.isnan(column)], CONCEPTS[code]
        if concept.kind not in ("vital", "bedside", "lab") or not cohort.recorded[code]:
            continue
        inputs[code] = {
            "stays": cohort.recorded[code] / len(people),
            "hours": len(values) / len(column),
        }
        if min(cohort.recorded[code], len(values)) >= FEWEST_STAYS:
            low, median, high = np.quantile(values, [0.25, 0.5, 0.75]).tolist()
            usual = concept.typical
            strange = usual > 0 and not (high > usual / STRANGE and low < usual * STRANGE)
            strange = strange and code not in _SELECTIVE
            inputs[code] |= {"median": median, "quartiles": [low, high], "strange": strange}
    rates = cohort.alerts.group_by("kind").len().sort("len", "kind", descending=True)
    return {
        "stays": len(people),
        "patients": people["patient"].n_unique(),
        "patient_days": summary.hours / 24,
        "values_used": summary.values,
        "values_set_aside": dict(summary.set_aside.most_common()),
        "unmapped_codes": dict((summary.unknown_codes + unmapped).most_common(COMMONEST)),
        "unknown_age": people["age"].is_nan().mean(),
        "unknown_sex": people.select(~pl.col("sex").is_in(["F", "M"]))["sex"].mean(),
        "inputs": inputs,
        "alerts_per_100_patient_days": {
            k: PER_100_DAYS * n / summary.hours for k, n in rates.rows()
        },
    }
