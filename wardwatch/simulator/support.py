"""Treatments as the bedside learns of them: a start, and later a stop, each in its own message."""

from datetime import timedelta

import polars as pl

from wardwatch.simulator.readings import meaning, stack

DOSED = ["norepinephrine", "epinephrine", "dopamine", "dobutamine"]
_BREATHING = pl.DataFrame(
    [
        ("invasive", 1, 0, 0, 1),
        ("noninvasive", 0, 1, 0, 1),
        ("high_flow", 0, 0, 1, 1),
        ("oxygen", 0, 0, 0, 1),
        ("air", 0, 0, 0, 0),
        ("spontaneous", 0, 0, None, None),
    ],
    schema=["state", "invasive_ventilation", "noninvasive_ventilation", "high_flow", "on_oxygen"],
    orient="row",
).unpivot(index="state", variable_name="code")


def breathing(states: pl.DataFrame) -> pl.DataFrame:
    """Readings for entries (stay, time, known, state): each state also ends the others."""
    return stack([states.select("stay", "time", "known", "state").join(
        _BREATHING.drop_nulls(), on="state"
    )])  # fmt: skip


def lapses(entries: pl.DataFrame, after: timedelta) -> pl.DataFrame:
    """A stop for each treatment that goes this long uncharted, in sources that record no stops."""
    following = pl.col("time").shift(-1).over("stay", "code")
    end = pl.col("time") + after
    return (
        entries.sort("time", "value")
        .filter((pl.col("value") > 0) & (following > end).fill_null(True))
        .select("stay", "code", time=end, known=pl.col("known"), value=0.0)
    )


def steps(runs: pl.DataFrame) -> pl.DataFrame:
    """Readings for runs (stay, code, time, known, end, end_known, dose), which may overlap.

    The value is the sum of the doses that are running or, for runs with no dose, 1 while any is.
    """
    runs = runs.filter((pl.col("end") > pl.col("time")).fill_null(True))
    starts = runs.select("stay", "code", "time", "known", "dose", change=1)
    stops = runs.drop_nulls("end").select(
        "stay", "code", time="end", known="end_known", dose=-pl.col("dose"), change=-1
    )
    return (
        pl.concat([starts, stops])
        .group_by("stay", "code", "time")
        .agg(
            pl.col("change", "dose").sum(),
            pl.col("known").max(),
            dosed=pl.col("dose").is_not_null().any(),
            started=(pl.col("change") > 0).any(),
        )
        .sort("time")
        .with_columns(pl.col("change", "dose").cum_sum().over("stay", "code"))
        .filter(pl.col("dosed") | pl.col("started") | (pl.col("change") == 0))
        .with_columns(
            value=pl.when(pl.col("change") == 0)
            .then(0.0)
            .when("dosed")
            .then(pl.col("dose").round(6))
            .otherwise(1.0)
        )
    )


def infusions(runs: pl.DataFrame) -> pl.DataFrame:
    """Readings for runs of vasoactive drugs: `vasopressor` always, and the dose where known."""
    doses = runs.filter(pl.col("code").is_in(DOSED), pl.col("dose").is_not_null())
    pressors = runs.filter(pl.col("code") != "dobutamine").with_columns(
        code=pl.lit("vasopressor"), dose=pl.lit(None, pl.Float64)
    )
    return steps(pl.concat([doses, pressors]))


def is_antibiotic(drug: pl.Expr) -> pl.Expr:
    return (meaning(drug, "phrases", "drug") == "antibiotic").fill_null(False)


def infection(orders: pl.DataFrame, cultures: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The readings and the outcomes in antibiotic orders and cultures.

    Orders are (stay, time, known, end, route). Cultures are (stay, time, known, specimen, blood,
    organism), a row for each organism, or one with null where nothing grew.
    """
    route = meaning(pl.col("route"), "phrases", "route")
    orders = orders.filter(route.ne_missing("local"))
    likely_skin = meaning(pl.col("organism"), "phrases", "organism").is_not_null()
    specimens = cultures.group_by("stay", "specimen").agg(
        pl.col("time", "known").min(),
        pl.col("blood").any(),
        grew=pl.col("organism").is_not_null().any(),
        pathogen=(pl.col("organism").is_not_null() & ~likely_skin).any(),
    )
    # A patient is bled once for several bottles.
    draws = specimens.group_by("stay", "time", "blood").agg(
        pl.col("known").min(), pl.col("grew", "pathogen").any()
    )
    blood = draws.filter("blood")
    events = {"antibiotic": orders, "culture_drawn": draws, "blood_culture_drawn": blood}
    readings = stack(
        rows.with_columns(code=pl.lit(code), value=1.0) for code, rows in events.items()
    )
    results = {
        "blood_culture": blood.with_columns(value="grew"),
        "bacteraemia": blood.with_columns(value="pathogen"),
        "other_culture": draws.filter(~pl.col("blood")).with_columns(value="grew"),
        "iv_antibiotic_hours": _courses(orders.filter(route == "intravenous")),
    }
    outcomes = pl.concat(
        rows.select("stay", "time", pl.col("value").cast(pl.Float64), name=pl.lit(name))
        for name, rows in results.items()
    )
    return readings.unique(), outcomes


def _courses(orders: pl.DataFrame) -> pl.DataFrame:
    """Unbroken courses and their length in hours. A dose covers the day that follows it."""
    reach = pl.col("end").cum_max().shift().over("stay") + timedelta(hours=24)
    return (
        orders.with_columns(end=pl.max_horizontal("time", "end"))
        .sort("stay", "time")
        .with_columns(course=(pl.col("time") > reach).fill_null(True).cum_sum())
        .group_by("stay", "course")
        .agg(pl.col("time").min(), pl.col("end").max())
        .with_columns(value=(pl.col("end") - pl.col("time")).dt.total_minutes() / 60)
    )
