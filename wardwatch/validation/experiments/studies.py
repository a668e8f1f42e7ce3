"""Variants set against the reference, within the data and between hospitals. Both give Markdown."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np

from wardwatch.clinical.arrays import Bools, Floats
from wardwatch.models.sepsis_inputs import SepsisInputs
from wardwatch.simulator.history import History
from wardwatch.validation.experiments.paired import Judge, Verdict, difference
from wardwatch.validation.experiments.pretraining import OTHER_STAYS
from wardwatch.validation.experiments.split import between_hospitals, cross_validation, patients_of
from wardwatch.validation.experiments.variants import REFERENCE, VARIANTS, Workbench
from wardwatch.validation.training.gather import Hours, gather
from wardwatch.validation.training.sepsis_examples import Examples

_FIGURES = ("Utility", "Change (95 %)", "Time-matched AUROC", "Change (95 %)", "Long-stay ratio")


def unlabelled_hours(examples: Examples, histories: Iterable[History]) -> Hours:
    inputs = SepsisInputs(examples.kalman)
    stays = islice(histories, OTHER_STAYS)
    return gather(stays, inputs.hourly_features, inputs.first_memory, inputs.remember)


def cross_validated(
    examples: Examples, names: Sequence[str], folds: int, seed: int, unlabelled: Hours | None = None
) -> Iterator[str]:
    """A table, each line as soon as it is known."""
    benches = [Workbench(split) for split in cross_validation(examples, folds, seed, unlabelled)]
    judged = examples.part != "copy"

    def pooled(parts: Iterable[Floats]) -> Floats:
        whole = np.zeros(len(judged))
        for bench, part in zip(benches, parts, strict=True):
            whole[bench.split.judged] = part
        return np.asarray(whole[judged])

    judge = _judge(examples, judged, pooled(b.split.offset[b.split.judged] for b in benches))
    yield from _heading("Variant", "Idea")
    verdicts = {}
    for name in dict.fromkeys([REFERENCE, *names]):
        idea, outputs = VARIANTS[name]
        verdicts[name] = judge(pooled(map(outputs, benches)))
        yield _line(f"`{name}`", idea, *_figures(verdicts[name], verdicts[REFERENCE]))


def transferred(examples: Examples, names: Sequence[str], seed: int) -> Iterator[str]:
    """Models, base rate and threshold all come from the source hospital."""
    directions = between_hospitals(examples, seed)
    yield from _heading("Variant", "Direction")
    for direction, (split, target) in directions.items():
        bench, away, verdicts = Workbench(split), target[split.judged], {}
        at_home, abroad = (
            _judge(examples, rows, split.offset[rows]) for rows in (split.judged & ~target, target)
        )
        for name in dict.fromkeys([REFERENCE, *names]):
            outputs = VARIANTS[name].outputs(bench)
            verdicts[name] = abroad(outputs[away], at_home.best_threshold(outputs[~away]))
            yield _line(f"`{name}`", direction, *_figures(verdicts[name], verdicts[REFERENCE]))


def _judge(examples: Examples, rows: Bools, offset: Floats) -> Judge:
    patients, hours = patients_of(examples), examples.hours
    return Judge(patients[rows], hours.hour[rows], examples.after_onset[rows], offset)


def _figures(verdict: Verdict, reference: Verdict) -> Iterator[str]:
    for figure, other in zip(verdict[:2], reference[:2], strict=True):
        yield f"{figure[0]:.3f}"
        yield "" if verdict is reference else difference(figure, other)
    yield f"{verdict.long_stay_flag_ratio:.2f}"


def _heading(*first: str) -> Iterator[str]:
    yield _line(*first, *_FIGURES)
    yield _line(*["---"] * (len(first) + len(_FIGURES)))


def _line(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"
