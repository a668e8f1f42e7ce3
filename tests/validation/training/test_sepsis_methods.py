import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.bedside import observe, shipped
from tests.support.sepsis import run_on, stay, unit
from wardwatch.errors import WardwatchError
from wardwatch.validation.training import sepsis
from wardwatch.validation.training.folds import patient_folds
from wardwatch.validation.training.sepsis_methods import boosting, horizons, search
from wardwatch.validation.training.sepsis_methods.first_days import gather_first_days
from wardwatch.validation.training.sepsis_methods.landmark import (
    PARTS,
    balanced_parts,
    landmark_question,
)
from wardwatch.validation.training.sepsis_methods.question import Question


def first_days(histories):
    return gather_first_days(histories, next(f for f in shipped() if f.name == "sepsis_6h"))


def compared(histories, out, **chosen):
    sepsis.train(run_on(histories, out, **chosen))
    return json.loads((out / "comparison.json").read_bytes())["findings"]


def test_a_landmark_sees_who_is_at_risk_and_only_the_six_hours_before_it():
    soon = stay("soon", onset=18, elixhauser=7)
    soon.messages += [
        observe(60 * 6, "soon", heart_rate=200, gcs=3),
        observe(60 * 10, "soon", heart_rate=150, gcs=9),
        observe(60 * 11, "soon", known=60 * 13, gcs=4),
        observe(60 * 12 + 1, "soon", heart_rate=190),
        observe(60 * 3, "soon", high_flow=1),
        observe(60 * 7.5, "soon", high_flow=0),
        observe(60 * 9, "soon", norepinephrine=0.1),
    ]
    others = [stay("septic", onset=12), stay("gone", left=12), stay("later", onset=18.5)]
    days = first_days([soon, *others])
    question = landmark_question(days, 12, np.ones(4, bool))
    assert question.labels.tolist() == [True, False]
    pulse, _, _, _, gcs, _, no_gcs, no_pressure, *exposure, age, _, comorbidity = question.inputs[0]
    assert (pulse, gcs, no_gcs, no_pressure, age, comorbidity) == (150, 9, 0, 1, 60, 7)
    assert exposure == pytest.approx([0, 0, 0.25, 0.5, 0])


def test_the_respiratory_cohort_does_not_look_ahead_and_takes_fio2_only_for_want_of_better():
    late, oxygen = stay("late"), stay("oxygen")
    late.messages.append(observe(60 * 8, "late", noninvasive_ventilation=1))
    oxygen.messages.append(observe(60, "oxygen", fio2=40))
    days = first_days([late, oxygen])
    assert [days.supported(hour).tolist() for hour in (6, 12)] == [[False, False], [True, False]]
    assert first_days([stay("air"), oxygen]).supported(6).tolist() == [False, True]


@given(st.integers(1, 9), st.integers(1, 200), st.sampled_from(sorted(PARTS.values())))
def test_balanced_parts_share_the_cases_and_divide_the_controls(cases, controls, parts):
    labels = np.arange(cases + controls) < cases
    found = balanced_parts(labels, parts, 0)
    assert len(found) == min(parts, controls)
    assert (np.bincount(np.concatenate(found)) == np.where(labels, len(found), 1)).all()


@given(st.integers(2, 10), st.integers(0, 99))
def test_folds_keep_patients_whole_and_share_out_the_cases(folds, seed):
    patients = np.random.default_rng(seed).permutation(np.repeat(np.arange(60), 2))
    fold = patient_folds(patients, patients < 13, folds, seed)
    assert len(set(zip(patients, fold, strict=True))) == 60
    assert np.ptp(np.bincount(fold[patients < 13], minlength=folds)) <= 2


def test_censoring_weights_recover_the_risk_had_nobody_left():
    onset, left = np.random.default_rng(0).exponential([[400], [150]], (2, 50_000))
    seen = np.where(onset <= left, onset, np.nan)
    weights = horizons.censoring_weights(seen, left, 168)
    assert np.average(seen <= 168, weights=weights) == pytest.approx(
        np.mean(onset <= 168), abs=0.01
    )
    assert np.mean(seen <= 168) < np.mean(onset <= 168) - 0.1


def test_long_stays_that_are_there_for_being_septic_are_noticed():
    septic = [stay(f"s{onset}", onset, onset + 3) for onset in (30, 40, 80, 90, 100)]
    cut, whole = ([stay(f"w{n}", left=left) for n in range(20)] for left in (60, 110))
    assert horizons.selection(first_days(septic + cut)) > horizons.SELECTED_FROM
    assert horizons.selection(first_days(septic + whole)) < 1.1


def ring(rows=600):
    """Cases lie outside a circle, which no line can tell."""
    inputs = np.random.default_rng(0).normal(size=(rows, 2)).astype(np.float32)
    labels, part = np.hypot(*inputs.T) > 1.7, np.resize(["train", "train", "tune"], rows)
    return Question(inputs, labels, np.ones(rows), np.arange(rows), part, np.zeros(rows))


@pytest.mark.parametrize("learner", boosting.LEARNERS)
@pytest.mark.parametrize("mode", boosting.MODES)
def test_every_mode_learns_with_every_learner(mode, learner):
    recipe = boosting.Recipe(mode, learner, rounds=3, input_share=1, size=3, learning_rate=0.02)
    question = ring()
    scores = search.fitted_scores(recipe, question, question.part == "train", 0)
    assert question["tune"].auroc(scores[question.part == "tune"]) > 0.85


@pytest.mark.parametrize("mode", ["adaboost", "gradient"])
def test_boosting_stumps_does_what_bagging_them_cannot(mode):
    question = ring()

    def auroc(mode):
        recipe = boosting.Recipe(mode, "tree", rounds=20, shrinkage=1, input_share=1, size=0)
        return search.fold_aurocs(recipe, question, 2, 0).mean()

    assert auroc(mode) > max(0.93, auroc("bagging") + 0.03)


def test_smote_never_sees_a_fold_that_it_is_judged_on():
    """If it did, deep trees would find these random labels again in the synthetic neighbours."""
    question = ring(450)
    question.inputs[:] = np.random.default_rng(1).normal(size=question.inputs.shape)
    recipe = boosting.Recipe("bagging", "tree", rounds=3, input_share=1, size=20)
    aurocs = search.fold_aurocs(recipe, question, 10, 0)
    assert len(aurocs) == 10
    assert aurocs.mean() == pytest.approx(0.5, abs=0.1)


def test_a_later_horizon_starts_from_the_trials_of_an_earlier_one(monkeypatch):
    monkeypatch.setattr(boosting, "DRAWN", 512)
    searching = search.Search(0)
    earlier = {recipe for recipe, _ in searching.best(ring(), 5).values()}
    searching.best(ring(300), 4)
    tried = [boosting.Recipe(**trial.params) for trial in searching.study.trials]
    assert len(tried) == 9
    assert earlier <= set(tried[5:])


def test_landmark_models_are_compared_and_recalibrated(tmp_path, monkeypatch):
    for hour in PARTS:
        monkeypatch.setitem(PARTS, hour, 2)
    findings = compared(unit(900, 18, 40), tmp_path, method="landmark", cohort="respiratory")
    assert list(findings) == ["At 6 h", "At 12 h", "At 18 h", "At 24 h"]
    assert findings["At 6 h"]["counts"]["Test stays"] < 0.6 * 0.2 * 900
    assert findings["At 24 h"]["verdict"].startswith("Not fitted, with too few events")
    _, *methods = findings["At 12 h"]["methods"].values()
    assert len(methods) == 6
    for figures in methods:
        assert figures["auroc"] > 0.9
        assert figures["expected_over_observed"] == pytest.approx(1, abs=0.35)
    assert "| XGBoost, balanced ensemble |" in (tmp_path / "comparison.md").read_text("utf-8")
    assert not (tmp_path / "manifest.json").exists()


@pytest.mark.parametrize(
    ("discharge", "longest", "fitted"),
    [("competing", 14 * 24, [7]), ("censored", 1500, [7, 14, 28])],
)
def test_only_horizons_that_stays_reach_are_fitted(
    tmp_path, monkeypatch, discharge, longest, fitted
):
    monkeypatch.setattr(boosting, "DRAWN", 1024)
    chosen = {"method": "mambatab", "discharge": discharge, "trials": "4", "folds": "2"}
    findings = compared(unit(400, 13 * 24, longest), tmp_path, **chosen)
    for day in horizons.HORIZONS:
        finding = findings[f"By day {day}"]
        if day in fitted:
            figures = finding["methods"]["Boosted MambaTab"]
            assert min(figures["auroc"], figures["folds_mean"]) > 0.7
        else:
            assert finding["verdict"].startswith("Not fitted: 0 stays are followed that long")


@pytest.mark.parametrize(
    ("chosen", "cause"),
    [
        ({"method": "forest"}, "an option cannot be used"),
        ({"cohort": "respiratory"}, "cohort is not an option of method=rolling"),
        ({"method": "landmark", "folds": "5"}, "folds is not an option of method=landmark"),
        ({"method": "landmark"}, "At 6 h: Not fitted, with too few events"),
    ],
)
def test_what_cannot_be_done_is_refused(tmp_path, chosen, cause):
    with pytest.raises(WardwatchError, match=cause):
        compared(unit(20, 30, 40), tmp_path, **chosen)


@pytest.mark.parametrize("method", ["rolling", "all"])
@pytest.mark.parametrize("undated", [False, True])
def test_stays_of_unknown_outcome_are_not_taken_for_controls(tmp_path, method, undated):
    histories = [stay(f"s{number}", onset=20) for number in range(10)]
    for history in histories:
        history.outcomes[0].time = None
        history.outcomes = history.outcomes[:undated]
    with pytest.raises(WardwatchError, match="no stay can be labelled"):
        compared(histories, tmp_path, method=method)
