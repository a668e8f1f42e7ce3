"""What the monitor can be told about a patient. The table itself is `concepts.csv`.

Its columns beyond the obvious:

    low, high     the possible range, ends included, in the concept's own unit
    decimals      the precision to which it is charted, and to which models see it
    typical       an unremarkable adult's value
    hourly        1 where the monitor keeps an hourly series for the models
    conversions   other units, as UNIT*factor, UNIT/divisor or UNIT*factor-offset
    inferred      a unit assumed when none is given and only that one makes the value possible
    synonyms      LOINC and MDC codes, and other names
"""

import csv
import re
from dataclasses import dataclass
from functools import lru_cache
from importlib.resources import files
from typing import Literal, cast

from wardwatch.clinical.units import readable, unit_key

Kind = Literal[
    "vital",  # what a bedside monitor measures; silence is judged on these
    "bedside",  # charted with the vitals, and stale as soon
    "lab",
    "amount",  # collected since the previous entry, so an hour's entries add up
    "body",  # never stale
    "support",  # a treatment that holds until it is set to 0
    "event",  # happened at its time; the value is always 1
]
BUN_PER_UREA = 2.801  # mg/dL of urea nitrogen in 1 mmol/L of urea
_CONVERSION = re.compile(r"(?P<unit>.+)(?P<operator>[*/])(?P<factor>[\d.]+)(?P<offset>-[\d.]+)?")


class UnusableValue(ValueError):
    """A value that must be set aside. `cause` is a fixed word, fit for counting."""

    def __init__(self, cause: str, field: str, reason: str) -> None:
        super().__init__(reason)
        self.cause = cause
        self.field = field


@dataclass(frozen=True, slots=True)
class Concept:
    code: str
    label: str
    kind: Kind
    unit: str
    low: float
    high: float
    decimals: int
    typical: float
    hourly: bool
    conversions: dict[str, tuple[float, float]]  # unit key: (factor, offset)
    inferred: str
    synonyms: tuple[str, ...]

    def canonical(self, value: float, unit: str | None = None) -> float:
        """The value in the concept's own unit.

        >>> CONCEPTS["temperature"].canonical(98.6)
        37.0
        """
        for candidate in (unit,) if unit else (self.unit, self.inferred or self.unit):
            conversion = self.conversions.get(unit_key(candidate))
            if conversion is None:
                reason = f"the unit does not convert to {self.unit}, the unit of {self.code}"
                raise UnusableValue("unknown_unit", "unit", reason)
            converted = round(value * conversion[0] + conversion[1], 6)
            if self.low <= converted <= self.high:
                return converted
        reason = f"outside the possible range of {self.code}, {self.low:g} to {self.high:g}"
        raise UnusableValue("impossible_value", "value", f"{reason} {readable(self.unit)}".strip())

    def number(self, value: float) -> str:
        return f"{value:.{self.decimals}f}"

    def quantity(self, value: float) -> str:
        """
        >>> CONCEPTS["resp_rate"].quantity(28), CONCEPTS["lactate"].quantity(4.2)
        ('28/min', '4.2 mmol/L')
        """
        unit = readable(self.unit)
        return self.number(value) + (unit if unit[:1] in ("/", "%", "") else f" {unit}")


def _read_row(row: dict[str, str]) -> Concept:
    conversions = {unit_key(row["unit"]): (1.0, 0.0)}
    for match in _CONVERSION.finditer(row["conversions"].replace(" ", "\n")):
        factor = float(match["factor"]) ** (1 if match["operator"] == "*" else -1)
        conversions[unit_key(match["unit"])] = (factor, float(match["offset"] or 0))
    return Concept(
        code=row["code"],
        label=row["label"],
        kind=cast(Kind, row["kind"]),
        unit=row["unit"],
        low=float(row["low"]),
        high=float(row["high"]),
        decimals=int(row["decimals"]),
        typical=float(row["typical"]),
        hourly=row["hourly"] == "1",
        conversions=conversions,
        inferred=row["inferred"],
        synonyms=tuple(row["synonyms"].split()),
    )


def _name_key(name: str) -> str:
    return re.sub(r"[\s_]", "", name).casefold()


_TABLE = (files(__package__) / "concepts.csv").read_text("utf-8").splitlines()
CONCEPTS = {row["code"]: _read_row(row) for row in csv.DictReader(_TABLE)}
VITALS = tuple(code for code, concept in CONCEPTS.items() if concept.kind == "vital")
HOURLY = tuple(code for code, concept in CONCEPTS.items() if concept.hourly)
_BY_NAME = {
    _name_key(name): concept
    for concept in CONCEPTS.values()
    for name in (concept.label, *concept.synonyms, concept.code)
}


@lru_cache(maxsize=4096)
def find_concept(name: str) -> Concept | None:
    """The concept with this code, label, synonym, LOINC or MDC code, in any letter case."""
    return _BY_NAME.get(_name_key(name))
