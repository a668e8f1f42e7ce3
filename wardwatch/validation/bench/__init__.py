"""Benchmarks. Each module here that defines `measure()` is one, and yields its measurements."""

import os
import pkgutil
from collections.abc import Iterator, Sequence
from importlib import import_module
from pathlib import Path

from msgspec import Struct

from wardwatch.errors import WardwatchError


class Measurement(Struct, omit_defaults=True):
    name: str
    value: float
    unit: str
    at_most: float | None = None
    at_least: float | None = None
    goal: float | None = None  # beyond the target

    @property
    def met(self) -> bool | None:
        """None where there is no target."""
        if self.at_most is not None:
            return self.value <= self.at_most
        return None if self.at_least is None else self.value >= self.at_least


def data_folder() -> Path | None:
    """The folder of real data sets, if WARDWATCH_DATA names one."""
    folder = os.environ.get("WARDWATCH_DATA")
    return Path(folder) if folder else None


def run(names: Sequence[str] = ()) -> Iterator[tuple[str, Measurement]]:
    """The measurements of the named benchmarks, or of all, as they are taken."""
    present = [module.name for module in pkgutil.iter_modules(__path__)]
    for name in names:
        if name not in present or not _is_benchmark(name):
            choices = ", ".join(filter(_is_benchmark, present))
            raise WardwatchError(f"there is no benchmark {name!r}; choose from {choices}")
    for name in names or filter(_is_benchmark, present):
        for measurement in import_module(f"{__name__}.{name}").measure():
            yield name, measurement


def _is_benchmark(name: str) -> bool:
    return hasattr(import_module(f"{__name__}.{name}"), "measure")
