"""Whether a blood culture will grow: boosted trees on the last results from before the draw."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from wardwatch.clinical.arrays import Floats
from wardwatch.clinical.concepts import CONCEPTS
from wardwatch.models.bundle import Bundle
from wardwatch.models.engines import Trees
from wardwatch.models.features import Feature, each, ownership, sources_of
from wardwatch.models.forecaster import Attribution, Forecaster
from wardwatch.models.frame import PATIENT, Frame
from wardwatch.models.profile import Calibration

TREES = "trees.ubj"
DRAWN = "blood_culture_drawn"
DIFFERENTIAL = {
    f"{cell}s": f"{cell}_count"
    for cell in ("neutrophil", "lymphocyte", "monocyte", "eosinophil", "basophil")
}
BASIC = (
    *("wbc", "rbc", "haemoglobin", "haematocrit", "platelets", "mcv", "mch", "mchc", "rdw"),
    *("sodium", "potassium", "creatinine", "bun", "glucose", "calcium"),
)
LABS = (
    *BASIC,
    *DIFFERENTIAL,
    *DIFFERENTIAL.values(),
    *("mpv", "pdw", "crp", "procalcitonin", "lactate", "phosphate", "magnesium", "uric_acid"),
    *("normotest", "pt", "aptt", "fibrinogen", "total_protein", "albumin", "cholinesterase"),
    *("bilirubin", "alp", "ast", "alt", "ggt", "ldh", "ck"),
    *("amylase", "pancreatic_amylase", "lipase", "triglycerides", "cholesterol"),
)
# Trees are slow to find a ratio for themselves.
RATIOS = (
    ("neutrophils", "lymphocytes"),
    ("neutrophils", "monocytes"),
    ("neutrophil_count", "platelets"),
    ("bun", "creatinine"),
    ("creatinine", "magnesium"),
    ("crp", "albumin"),
    ("crp", "cholesterol"),
    ("triglycerides", "cholesterol"),
    ("ast", "alt"),
)
VALUES = [
    *each(["last"], LABS),
    *(Feature(f"{above}_over_{below}", (above, below)) for above, below in RATIOS),
    Feature("bmi", ("weight", "height")),
    *(Feature(name, (name,)) for name in PATIENT[:2]),
]
FEATURES = [*VALUES, *each(["missing"], LABS)]

_SOURCES = sources_of(FEATURES)
_OWNERSHIP = ownership(FEATURES, _SOURCES)
_PLACE = {code: place for place, code in enumerate(CONCEPTS)}
_LABS, _SHARES, _COUNTS, _ABOVE, _BELOW = (
    np.array([_PLACE[code] for code in codes])
    for codes in (LABS, DIFFERENTIAL, DIFFERENTIAL.values(), *zip(*RATIOS, strict=True))
)
_LEAST_DIVISOR = 0.1  # a count can be 0


def features(results: Floats, patient: Floats) -> Floats:
    """From [stays, CONCEPTS] and [stays, PATIENT]."""
    results = results.astype(np.float32)
    # Laboratories report the differential as shares, as counts, or as both.
    shares, counts = results[:, _SHARES], results[:, _COUNTS]
    per_cent = np.maximum(results[:, _PLACE["wbc"], None], _LEAST_DIVISOR) / 100
    results[:, _SHARES] = np.where(np.isnan(shares), counts / per_cent, shares)
    results[:, _COUNTS] = np.where(np.isnan(counts), shares * per_cent, counts)
    return np.column_stack(
        [
            results[:, _LABS],
            results[:, _ABOVE] / np.maximum(results[:, _BELOW], _LEAST_DIVISOR),
            results[:, _PLACE["weight"]] / (results[:, _PLACE["height"]] / 100) ** 2,
            patient[:, :2].astype(np.float32),
            np.isnan(results[:, _LABS]),
        ]
    )


class BloodCultureSettings(Struct):
    """With isotonic calibration, the knots of a rising curve from margins to log-odds."""

    margins: list[float] = []
    log_odds: list[float] = []

    def curve(self, margins: Floats) -> Floats:
        return np.interp(margins, self.margins, self.log_odds) if self.margins else margins


class BloodCulture(Forecaster):
    """It has no memory: the monitor finds the results from before the draw."""

    name = "blood_culture"
    title = "Chance of a positive blood culture"
    alert_kind = "blood_culture"
    needs = ("wbc", "platelets", "haemoglobin", "creatinine", "bun", "sodium", "crp")
    needs_at_least = 3
    trigger = DRAWN

    def __init__(self, bundle: Bundle, calibration: Calibration) -> None:
        super().__init__(bundle, calibration)
        self._settings = bundle.settings(BloodCultureSettings, [f.name for f in FEATURES])
        self._trees = Trees(bundle.files[TREES])
        self.first_memory = np.zeros(0, np.float32)

    def remember(self, frame: Frame, memory: Floats) -> Floats:
        return memory

    def predict(self, frame: Frame, memory: Floats) -> Floats:
        return self._settings.curve(self._trees(_features_of(frame)))

    def attribute(self, frames: Sequence[Frame], memory: Floats) -> Attribution:
        shap, usual = self._trees.shap(_features_of(frames[-1]))
        moved = shap.sum(axis=1, dtype=float)
        baseline = self._settings.curve(usual.astype(float))
        # The curve stretches all of a stay's weights alike.
        stretch = (self._settings.curve(usual + moved) - baseline) / np.where(moved, moved, 1)
        return Attribution(_SOURCES, stretch[:, None] * shap @ _OWNERSHIP, baseline)


def _features_of(frame: Frame) -> Floats:
    assert frame.at_trigger is not None
    return features(frame.at_trigger, frame.patient)
