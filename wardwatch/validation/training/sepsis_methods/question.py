"""One thing to forecast from one row for each stay, and how answers to it are judged."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score

from wardwatch.clinical.arrays import Bools, Floats, Ints
from wardwatch.models.features import Scaler
from wardwatch.models.inference import Z_95, delong

ROLLING = "Rolling model"
LEAST = {"train": 20, "tune": 5, "test": 5}  # stays with sepsis, and as many without
Figures = dict[str, float]


@dataclass(frozen=True)
class Question:
    inputs: Floats  # NaN where missing
    labels: Bools
    weights: Floats  # 1, but for stays that also stand for censored ones
    patient: Ints
    part: NDArray[np.str_]
    rolling: Floats  # the rolling model's output at the time

    def where(self, keep: Bools) -> "Question":
        return Question(*(column[keep] for column in vars(self).values()))

    def __getitem__(self, part: str) -> "Question":
        return self.where(self.part == part)

    def shortage(self) -> str | None:
        for part, least in LEAST.items():
            labels = self.labels[self.part == part]
            if min(labels.sum(), (~labels).sum()) < least:
                return (
                    f"too few events: the {part} part has {labels.sum()} stays with sepsis and "
                    f"{(~labels).sum()} without, and needs {least} of each"
                )
        return None

    def scaled(self, learnt: Bools) -> Floats:
        """All inputs, imputed and scaled by the medians and spreads of these rows alone."""
        return Scaler.fit(self.inputs[learnt])(self.inputs)

    def auroc(self, scores: Floats) -> float:
        return float(roc_auc_score(self.labels, scores, sample_weight=self.weights))


def judge(question: Question, scores: Mapping[str, Floats]) -> dict[str, Figures]:
    """Each method is recalibrated on the tuning part, and measured on the test part.

    `scores` are for all rows, on a scale like log-odds. `tuning_lead` is the lower end of the
    interval of the AUROC's lead over the rolling model on the tuning part.
    """
    tune, test, rows = question["tune"], question["test"], {}
    for name, score in {ROLLING: question.rolling, **scores}.items():
        tuned, tested = score[question.part == "tune"], score[question.part == "test"]
        line = LogisticRegression(C=1e4).fit(tuned[:, None], tune.labels, tune.weights)
        risks = line.predict_proba(tested[:, None])[:, 1]
        rows[name] = {
            "tuning_auroc": tune.auroc(tuned),
            "auroc": test.auroc(tested),
            "auprc": average_precision_score(test.labels, tested, sample_weight=test.weights),
            "expected_over_observed": (risks @ test.weights) / (test.labels @ test.weights),
            "brier": np.average((risks - test.labels) ** 2, weights=test.weights),
        }
        if (question.weights == 1).all():  # DeLong's errors take no weights
            rows[name] |= {
                "margin": Z_95 * delong(test.labels, tested, test.patient).error,
                "tuning_lead": delong(tune.labels, tuned, tune.patient, tune.rolling).interval[0],
            }
    return {name: {key: float(value) for key, value in row.items()} for name, row in rows.items()}
