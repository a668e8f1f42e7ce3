"""eICU's organ support, antibiotics and cultures. It records few stops, so most are inferred."""

from collections.abc import Iterator, Mapping
from datetime import timedelta

import polars as pl

from wardwatch.simulator.eicu.tables import at, phrase
from wardwatch.simulator.readings import TIME, number
from wardwatch.simulator.support import breathing, infection, infusions

INFUSION_LAPSES = timedelta(hours=8)  # 95 % of the gaps between a drug's entries are shorter
PLAN_LAPSES = timedelta(hours=24)
_AT_ONCE = pl.lit(None, TIME)
_code, _time = pl.col("code"), pl.col("time")


def support(tables: Mapping[str, pl.DataFrame]) -> Iterator[pl.DataFrame]:
    listed = _listed_treatments(tables["treatment"])
    pressors = listed.filter(code="vasopressor").with_columns(dose=pl.lit(None, pl.Float64))
    yield infusions(
        pl.concat(
            [
                _runs(_rates(tables["infusionDrug"]), INFUSION_LAPSES),
                _runs(pressors, PLAN_LAPSES),
            ]
        )
    )
    # Lists are copied forward, so only a change to one is news.
    changes = listed.filter(
        pl.col("value") != pl.col("value").shift(fill_value=0).over("stay", "code")
    )
    yield changes.filter(
        _code.is_in(["invasive_ventilation", "noninvasive_ventilation", "dialysis"])
    )
    yield changes.filter(code="antibiotic", value=1)
    yield breathing(
        tables["carePlanGeneral"]
        .select(
            "stay", time=at("cplitemoffset"), known=_AT_ONCE, state=phrase("cplitemvalue", "plan")
        )
        .unique()
    )


def infections(tables: Mapping[str, pl.DataFrame]) -> tuple[pl.DataFrame, pl.DataFrame]:
    orders = tables["medication"].select(
        "stay",
        time=at("drugstartoffset"),
        known=at("drugorderoffset"),
        end=at("drugstopoffset"),
        route="routeadmin",
    )
    organism = pl.col("organism")
    cultures = tables["microLab"].select(
        "stay",
        time=at("culturetakenoffset"),
        known=_AT_ONCE,
        specimen=pl.concat_str(
            "culturesite", "culturetakenoffset", separator=" ", ignore_nulls=True
        ),
        blood=pl.col("culturesite").str.starts_with("Blood").fill_null(False),
        organism=pl.when(organism.str.to_lowercase() != "no growth").then(organism),
    )
    return infection(orders, cultures)


def _listed_treatments(rows: pl.DataFrame) -> pl.DataFrame:
    """Each time has the whole list of treatments: 1 for those on it, 0 for those not."""
    rows = rows.select(
        "stay", time=at("treatmentoffset"), code=phrase("treatmentstring", "treatment")
    )
    present = rows.drop_nulls("code").unique().with_columns(value=1.0)
    return (
        rows.select("stay", "time")
        .unique()
        .join(present.select("stay", "code").unique(), on="stay")
        .join(present, on=["stay", "time", "code"], how="left")
        .with_columns(pl.col("value").fill_null(0))
        .sort("time")
    )


def _rates(rows: pl.DataFrame) -> pl.DataFrame:
    """Entries with a dose in µg/kg/min wherever the unit in the drug's name allows one."""
    unit = pl.col("drugname").str.to_lowercase().str.extract(r"\(([^()]*)\)$")
    rate, weight = number("drugrate"), pl.coalesce(number("patientweight"), "weight")
    micrograms_per_ml = 1000 * number("drugamount") / number("volumeoffluid")
    dose = (
        pl.when(unit == "mcg/kg/min")
        .then(rate)
        .when(unit == "mcg/min")
        .then(rate / weight)
        .when(unit == "ml/hr")
        .then(rate * micrograms_per_ml / 60 / weight)
    )
    return rows.select(
        "stay",
        time=at("infusionoffset"),
        code=phrase("drugname", "infusion"),
        value=pl.when(rate.is_not_null())
        .then((rate > 0).cast(pl.Float64))
        .when(pl.col("drugrate").str.contains("(?i)^(off|stop|held)"))
        .then(0.0),
        dose=pl.when(dose.is_finite() & (dose > 0)).then(dose),
    ).drop_nulls("value")


def _runs(entries: pl.DataFrame, lapse: timedelta) -> pl.DataFrame:
    """Each entry holds until the next for its drug, or until it lapses."""
    return (
        entries.group_by("stay", "code", "time")
        .agg(pl.col("value", "dose").max())
        .sort("time")
        .with_columns(end=pl.min_horizontal(_time.shift(-1).over("stay", "code"), _time + lapse))
        .filter(pl.col("value") > 0)
        .with_columns(known=_AT_ONCE, end_known=_AT_ONCE)
    )
