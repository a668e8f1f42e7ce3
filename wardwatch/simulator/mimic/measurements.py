"""MIMIC's charts, laboratory results and urine, as readings."""

from collections.abc import Iterator
from datetime import timedelta

import polars as pl

from wardwatch.simulator.mimic.tables import SUBJECT, at
from wardwatch.simulator.readings import items, number

_code, _value, _time = pl.col("code"), pl.col("value"), pl.col("time")
_GCS = ["gcs_eye", "gcs_verbal", "gcs_motor"]
_ARTERIAL_ONLY = ["pao2", "paco2", "sao2"]
_BOUND = r"^\s*([<>]=?\s*\d*\.?\d+)"


def mapped(rows: pl.DataFrame, table: str) -> pl.DataFrame:
    return rows.join(items("mimic", table), left_on="itemid", right_on="item")


def within(rows: pl.DataFrame, grace: timedelta = timedelta()) -> pl.DataFrame:
    """A patient's rows, joined to their stays, that fall in each stay or the days before it."""
    return rows.filter(_time.is_between("since", pl.col("discharged") + grace).fill_null(True))


def charted(rows: pl.DataFrame, table: str = "chartevents") -> pl.DataFrame:
    return mapped(rows, table).with_columns(
        time=at("charttime"),
        known=at("storetime"),
        text="value",
        value=number("value" if table == "outputevents" else "valuenum"),
    )


def bedside(charts: pl.DataFrame, outputs: pl.DataFrame) -> Iterator[pl.DataFrame]:
    yield charts.filter(~_code.is_in([*_GCS, "device", "mode", "dialysis"]))
    # Verbal 1 is mostly "No Response-ETT". Only the words "No Response" make it a true 1.
    untestable = (_code == "gcs_verbal") & (_value == 1) & pl.col("text").ne_missing("No Response")
    yield charts.filter(_code.is_in(_GCS)).with_columns(
        code=pl.when(untestable).then(pl.lit("gcs_untestable")).otherwise(_code),
        known=pl.col("known").max().over("stay", "time"),  # the parts make one assessment
    )
    yield (
        charted(outputs, "outputevents")
        .drop_nulls("value")
        .group_by("stay", "time")
        .agg(
            pl.col("known").max(),
            value=pl.when(_code == "irrigant").then(-_value).otherwise(_value).sum(),
        )
        .with_columns(code=pl.lit("urine"))
    )


def laboratory(rows: pl.DataFrame, spans: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The usable results, and the blood gases that are not arterial.

    They are matched by patient and time: the emergency department's have no admission id.
    """
    arterial = ((_code == "specimen") & (pl.col("text") == "ART.")).any().over("specimen_id")
    results = (
        charted(rows, "labevents")
        .with_columns(usable=arterial | ~_code.is_in(_ARTERIAL_ONLY))
        .filter(_code != "specimen")
        .join(spans, on=SUBJECT)
        .pipe(within)
        .with_columns(
            text=pl.coalesce(
                pl.col("text").str.extract(_BOUND),
                pl.when(_value.is_null()).then(pl.col("comments").str.extract(_BOUND)),
                "text",
            )
        )
        .with_columns(
            value=pl.when(~pl.col("text").str.contains(_BOUND).fill_null(False)).then(_value)
        )
    )
    return results.filter("usable"), results.filter(~pl.col("usable"))
