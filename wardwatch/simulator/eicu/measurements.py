"""eICU's vital signs, charts, laboratory results and urine, as readings."""

from collections.abc import Iterator, Mapping

import polars as pl

from wardwatch.simulator.eicu.tables import at, phrase
from wardwatch.simulator.readings import items, number
from wardwatch.simulator.support import breathing

_code, _value = pl.col("code"), pl.col("value")
_GCS = ["gcs", "gcs_eye", "gcs_verbal", "gcs_motor"]
_LEAST_PERCENT = 21  # the label `O2 L/%` takes litres or percent


def read(patients: pl.DataFrame, tables: Mapping[str, pl.DataFrame]) -> Iterator[pl.DataFrame]:
    yield (
        patients.select("stay", "weight", time="admitted", height=number("admissionheight"))
        .unpivot(index=["stay", "time"], variable_name="code")
        .drop_nulls("value")
    )
    for name in ("vitalPeriodic", "vitalAperiodic"):
        yield _monitored(tables[name], items("eicu", name))
    charts = pl.concat(
        [_nursing(tables["nurseCharting"]), _respiratory(tables["respiratoryCharting"])]
    )
    yield charts.filter(_code != "device")
    yield breathing(charts.filter(code="device").with_columns(state=phrase("text", "device")))
    yield _laboratory(tables["lab"])
    yield tables["intakeOutput"].select(
        "stay",
        time=at("intakeoutputoffset"),
        known=at("intakeoutputentryoffset"),
        code=pl.lit("urine"),
        value=number("cellvaluenumeric"),
    )


def _monitored(rows: pl.DataFrame, columns: pl.DataFrame) -> pl.DataFrame:
    return (
        rows.with_columns(time=at("observationoffset"))
        .unpivot(
            columns["item"].to_list(),
            index=["stay", "time"],
            variable_name="item",
            value_name="text",
        )
        .drop_nulls("text")
        .join(columns, on="item")
        .with_columns(value=number("text"))
    )


def _chart(rows: pl.DataFrame, table: str, prefix: str, item: pl.Expr) -> pl.DataFrame:
    return (
        rows.select(
            "stay",
            time=at(f"{prefix}offset"),
            known=at(f"{prefix}entryoffset"),
            item=item,
            text=pl.col(f"{prefix}value").str.strip_suffix("%"),
        )
        .drop_nulls("text")
        .join(items("eicu", table), on="item")
        .with_columns(value=number("text"))
    )


def _respiratory(rows: pl.DataFrame) -> pl.DataFrame:
    return _chart(rows, "respiratoryCharting", "respchart", pl.col("respchartvaluelabel"))


def _nursing(rows: pl.DataFrame) -> pl.DataFrame:
    name = pl.col("nursingchartcelltypevalname")
    # Where the name is only "Value", the label says what was measured.
    item = pl.when(name == "Value").then("nursingchartcelltypevallabel").otherwise(name)
    untestable = _code.is_in(_GCS) & phrase("text", "gcs").is_not_null()
    either = _code == "flow_or_percent"
    return _chart(rows, "nurseCharting", "nursingchart", item).with_columns(
        code=pl.when(untestable)
        .then(pl.lit("gcs_untestable"))
        .when(either & (_value >= _LEAST_PERCENT))
        .then(pl.lit("fio2"))
        .when(either)
        .then(pl.lit("o2_flow"))
        .otherwise(_code),
        value=pl.when(untestable).then(1.0).otherwise(_value),
    )


def _laboratory(rows: pl.DataFrame) -> pl.DataFrame:
    """A later row for the same test and draw is a revision of the first."""
    deficit, draw = _code == "base_deficit", ("stay", "item", "time")
    result = pl.struct("value", "text")
    return (
        rows.select(
            "stay",
            item="labname",
            time=at("labresultoffset"),
            known=at("labresultrevisedoffset"),
            value=pl.coalesce(number("labresult"), number("labresulttext")),
            text="labresulttext",
        )
        .join(items("eicu", "lab"), on="item")
        .with_columns(
            text=pl.when(_value.is_null()).then("text"),
            known=pl.max_horizontal("time", "known"),
            code=pl.when(deficit).then(pl.lit("base_excess")).otherwise(_code),
            value=pl.when(deficit).then(-_value.abs()).otherwise(_value),
        )
        .sort("known", "value")
        .filter(result.ne_missing(result.shift().over(draw)))
        .with_columns(corrects=pl.col("known") > pl.col("known").min().over(draw))
    )
