"""MIMIC's organ support, antibiotics and cultures."""

from collections.abc import Iterator, Mapping
from datetime import timedelta

import polars as pl

from wardwatch.simulator.mimic.measurements import mapped, within
from wardwatch.simulator.mimic.tables import SUBJECT, at
from wardwatch.simulator.readings import meaning, number, stack
from wardwatch.simulator.support import breathing, infection, infusions, lapses, steps

CHART_LAPSES = timedelta(hours=14)  # as mimic-code ends a ventilation episode
_BLOOD_BOTTLES = ["70011", "70012"]
_NO_ORGANISM = ["90856", "90760"]  # "NEGATIVE" and "CANCELLED"
# Of the entries at one time, the first of these wins: a mask means NIV whatever the mode.
_PRECEDENCE = pl.Enum(["noninvasive", "invasive", "high_flow", "oxygen", "air"])
_code = pl.col("code")


def support(
    charts: pl.DataFrame, tables: Mapping[str, pl.DataFrame], spans: pl.DataFrame
) -> Iterator[pl.DataFrame]:
    """Procedures are mostly stored once they end, so it is the chart that tells of them live."""
    state = pl.coalesce(
        pl.when(_code == field).then(meaning(pl.col("text"), "mimic_phrases", field))
        for field in ("device", "mode")
    )
    states = (
        charts.filter(_code.is_in(["device", "mode"]))
        .with_columns(state=state.cast(_PRECEDENCE))
        .drop_nulls("state")
        .group_by("stay", "time")
        .agg(pl.col("known").max(), pl.col("state").min().cast(pl.String))
    )
    filtered = (
        charts.filter(code="dialysis").group_by("stay", "time", "code").agg(pl.col("known").min())
    )
    entries = stack([breathing(states), filtered.with_columns(value=1.0)])
    procedures = _runs(
        mapped(tables["procedureevents"], "procedureevents"), pl.lit(None, pl.Float64)
    )
    drugs = mapped(tables["inputevents"], "inputevents").filter(number("rate") > 0)  # no boluses
    readings = stack(
        [
            entries,
            lapses(entries.filter(_code != "on_oxygen"), CHART_LAPSES),
            steps(procedures),
            infusions(_runs(drugs, _dose())),
        ]
    )
    yield within(readings.join(spans, on="stay"))


def infections(
    tables: Mapping[str, pl.DataFrame], spans: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    orders = (
        tables["prescriptions"]
        .join(spans, on="hadm_id")
        .with_columns(time=at("starttime"), known=at("starttime"), end=at("stoptime"))
    )
    cultures = (
        tables["microbiologyevents"]
        .join(spans, on=SUBJECT)
        .with_columns(
            time=pl.coalesce(at("charttime"), at("chartdate")),
            # With only a date, the draw is certain only once that day is over.
            known=pl.coalesce(at("charttime"), at("chartdate") + timedelta(days=1)),
            specimen="micro_specimen_id",
            blood=pl.col("spec_itemid").is_in(_BLOOD_BOTTLES),
            organism=pl.when(~pl.col("org_itemid").is_in(_NO_ORGANISM).fill_null(False)).then(
                "org_name"
            ),
        )
    )
    # A culture on the day after the stay can still confirm a suspicion that began in it.
    events, outcomes = infection(within(orders), within(cultures, timedelta(days=1)))
    return within(events.join(spans, on="stay")), outcomes


def _runs(rows: pl.DataFrame, dose: pl.Expr) -> pl.DataFrame:
    stored = at("storetime")
    return rows.select(
        "stay",
        "code",
        time=at("starttime"),
        known=stored,
        end=at("endtime"),
        end_known=stored,
        dose=dose,
    )


def _dose() -> pl.Expr:
    unit, rate, weight = pl.col("rateuom"), number("rate"), number("patientweight")
    return (
        pl.when((unit == "mcg/kg/min") | ((unit == "mg/kg/min") & (weight == 1)))
        .then(rate)
        .when(unit == "mg/kg/min")
        .then(rate * 1000)
        .when((unit == "mcg/min") & (weight > 1))
        .then(rate / weight)
    )
