"""Readings as one long table, the form that every database reader reduces its own tables to."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from functools import cache
from importlib.resources import files
from itertools import pairwise
from typing import Literal

import polars as pl

from wardwatch.clinical.concepts import UnusableValue
from wardwatch.clinical.intake import values_from_text
from wardwatch.clinical.messages import Correct, Correction, Observe, Rejection, Value
from wardwatch.simulator.history import History, Outcome

ORIGIN = datetime(2000, 1, 1, tzinfo=UTC)  # for data sets that have no calendar
TIME = pl.Datetime("us", "UTC")
READING = pl.Schema(
    {
        "stay": pl.String(),
        "time": TIME,
        "known": TIME,  # null: at once
        "code": pl.String(),
        "value": pl.Float64(),
        "text": pl.String(),  # read where there is no number, as in `<5`
        "unit": pl.String(),  # null: the concept's own
        "corrects": pl.Boolean(),  # replaces the code's reading at this time; blank retracts it
    }
)


@cache
def lookup(name: str) -> pl.DataFrame:
    """One of the package's tables of item ids and phrases."""
    table = files(__package__) / "lookups" / f"{name}.csv"
    return pl.read_csv(table.read_bytes(), infer_schema=False)


def items(database: str, table: str) -> pl.DataFrame:
    """The mapped items of one table, as (item, code, unit)."""
    return lookup(f"{database}_items").filter(table=table).drop("table")


def sex_of(text: str | None) -> Literal["F", "M", "U"]:
    word = (text or "").casefold()
    return "F" if word in ("f", "female", "w") else "M" if word in ("m", "male") else "U"


def meaning(text: pl.Expr, table: str, field: str) -> pl.Expr:
    """What the first pattern that matches says the text means, or null."""
    rules = lookup(table).filter(field=field).select("pattern", "meaning").rows()
    return pl.coalesce(
        pl.when(text.str.contains(f"(?i){pattern}")).then(pl.lit(word)) for pattern, word in rules
    )


def number(column: str) -> pl.Expr:
    return pl.col(column).cast(pl.Float64, strict=False).fill_nan(None)


def stack(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """The frames as one, with exactly the columns of a reading."""
    return pl.concat(
        frame.select(
            (pl.col(name) if name in frame.columns else pl.lit(None)).cast(kind).alias(name)
            for name, kind in READING.items()
        )
        for frame in (READING.to_frame(), *frames)
    )


def add_readings(histories: Mapping[str, History], readings: pl.DataFrame) -> None:
    """Give each stay one message for the readings that share both their times."""
    readings = stack([readings]).with_columns(
        known=pl.when(pl.col("known") > pl.col("time")).then("known"),
        corrects=pl.col("corrects").fill_null(False),
    )
    timeless = readings.filter(pl.col("time").is_null())
    set_aside(histories, timeless, "malformed_time", "the time is missing or cannot be read")
    keys = ["stay", "time", "known", "corrects"]
    readings = readings.drop_nulls("time").sort(*keys, "code", "value", "text")
    heads = readings.select(keys).with_row_index().filter(pl.struct(keys).is_first_distinct())
    values = list(map(Value, *(readings[name].to_list() for name in ("code", "value", "unit"))))
    texts = readings["text"].to_list()
    for (_, stay, time, known, corrects), (start, end) in zip(
        heads.iter_rows(), pairwise([*heads["index"], len(values)]), strict=True
    ):
        history = histories[stay]
        group: list[Value] = []
        for value, text in zip(values[start:end], texts[start:end], strict=True):
            settled = value.value is not None or (corrects and text is None)
            group += [value] if settled else read_text(history, time, value.code, text, value.unit)
        if group and corrects:
            revised = [Correction(v.code, v.value, v.unit, v.comparator) for v in group]
            history.messages.append(Correct(stay=stay, time=time, known=known, values=revised))
        elif group:
            history.messages.append(Observe(stay=stay, time=time, known=known, values=group))


def add_outcomes(histories: Mapping[str, History], outcomes: pl.DataFrame) -> None:
    columns = ["stay", "time", "name", "value"]
    for stay, time, name, value in outcomes.select(columns).sort(columns).iter_rows():
        histories[stay].outcomes.append(Outcome(stay, name, float(value), time))


def set_aside(
    histories: Mapping[str, History], readings: pl.DataFrame, cause: str, reason: str
) -> None:
    written = pl.coalesce("text", pl.col("value").cast(pl.String))
    for stay, time, code, value in stack([readings]).select("stay", "time", "code", written).rows():
        histories[stay].rejected.append(
            Rejection(cause=cause, reason=reason, stay=stay, time=time, code=code, value=value)
        )


def read_text(
    history: History, time: datetime, code: str, text: str | None, unit: str | None = None
) -> list[Value]:
    """The readings in a cell that is no plain number. If there are none, it is set aside."""
    try:
        return values_from_text(code, text or "", unit)
    except UnusableValue as problem:
        history.rejected.append(
            Rejection(
                cause=problem.cause,
                reason=str(problem),
                stay=history.stay,
                time=time,
                code=code,
                value=text and text[:200],
            )
        )
        return []
