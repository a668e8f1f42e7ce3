"""What `wardwatch train sepsis --set` can choose."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from wardwatch.errors import WardwatchError
from wardwatch.validation.training.run import Run


class Options(Struct, frozen=True):
    method: Literal["rolling", "landmark", "mambatab", "all"] = "rolling"
    cohort: Literal["all", "respiratory"] = "all"
    discharge: Literal["competing", "censored"] = "competing"
    trials: Annotated[int, Meta(ge=4, le=1000)] = 12  # of the search, for each horizon
    folds: Annotated[int, Meta(ge=2, le=20)] = 10


_UNUSED = {
    "rolling": {"cohort", "discharge", "trials", "folds"},
    "landmark": {"discharge", "trials", "folds"},
}


def chosen_options(run: Run) -> Options:
    options = run.options(Options)
    if unused := _UNUSED.get(options.method, set()) & run.chosen.keys():
        raise WardwatchError(f"{min(unused)} is not an option of method={options.method}")
    return options
