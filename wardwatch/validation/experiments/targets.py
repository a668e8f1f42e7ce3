"""A sepsis bundle's headline figures, through replay."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import polars as pl

from wardwatch.clinical.arrays import Bools, Floats, Ints
from wardwatch.errors import WardwatchError
from wardwatch.models import metrics
from wardwatch.models.bundle import Bundle
from wardwatch.models.inference import Z_95, delong
from wardwatch.models.profile import logistic, logit
from wardwatch.models.sepsis import Sepsis
from wardwatch.simulator.history import History
from wardwatch.simulator.replay import replay
from wardwatch.stream.monitor import Monitor
from wardwatch.validation.training.cards import table

WARNING_HOURS = QUIET_HOURS = 12
NEWS2_FROM = 5


class Scored(NamedTuple):
    """One entry for each hour, by stay and then by hour."""

    stay: Ints
    hour: Ints
    after_onset: Floats
    risk: Floats
    flagged: Bools
    news2: Floats

    def where(self, keep: Bools) -> "Scored":
        return Scored._make(column[keep] for column in self)


def measured(bundle: Bundle, test: Iterable[History], external: Iterable[History] | None) -> str:
    scored = _replayed(bundle, test)
    scored = scored.where(~(scored.after_onset > metrics.LAST_HOUR))
    _, hour, after_onset, risk, flagged, news2 = scored
    labels, never = after_onset >= -metrics.LEAD_HOURS, np.isnan(after_onset)
    if not labels.any() or not never.any():
        raise WardwatchError("too few events: the test part needs stays with and without sepsis")

    clocked = bundle.manifest.profiles["physionet2019"]
    with_clock = logistic(logit(risk) + np.take(clocked.log_odds_by_hour, hour - 1, mode="clip"))
    rows: dict[str, dict[str, float]] = {}

    def note(name: str, value: float, margin: float = np.nan) -> None:
        rows[name] = {"value": value, "margin": margin}

    note(
        "Utility, profile physionet2019", metrics.utility(with_clock >= clocked.watch, after_onset)
    )
    note("Time-matched AUROC", metrics.time_matched_auroc(labels, risk, hour))
    for landmark in Sepsis.landmarks["sepsis_landmark"]:
        # As in the landmark paper, a stay that ends at the landmark is not at risk.
        stays_on = np.append(np.diff(scored.stay) == 0, False)
        at = (hour == landmark) & stays_on & ~(after_onset >= 0)
        area = delong(labels[at], risk[at], scored.stay[at])
        note(f"AUROC at {landmark} h ({labels[at].sum()} cases)", area.value, Z_95 * area.error)
    caught = float((warning_peaks(scored, news2) >= NEWS2_FROM).mean())
    note("Share of cases that NEWS2 catches", caught)
    note("False alerts of NEWS2", false_alerts(scored, news2 >= NEWS2_FROM))
    as_many = np.quantile(warning_peaks(scored, risk), 1 - caught, method="lower")
    note("False alerts, catching as many", false_alerts(scored, risk >= as_many))
    note("Long-stay flag ratio", metrics.long_stay_flag_ratio(flagged[never], hour[never]))
    if external:
        other = _replayed(bundle, external)
        note(
            "The same, all external hours", metrics.long_stay_flag_ratio(other.flagged, other.hour)
        )
    return table(bundle.manifest.version, {"value": "Result", "margin": "± (95 %)"}, rows)


def warning_peaks(scored: Scored, scores: Floats) -> Floats:
    """Each case's highest score in the hours before its onset."""
    warning = (scored.after_onset >= -WARNING_HOURS) & (scored.after_onset <= 0)
    _, starts = np.unique(scored.stay[warning], return_index=True)
    return np.maximum.reduceat(np.nan_to_num(scores[warning]), starts)


def false_alerts(scored: Scored, high: Bools) -> float:
    """Per 100 never-septic patient-days, with a quiet time after each."""
    never = np.isnan(scored.after_onset)
    raised = scored.where(never & high)
    alerts, last = 0, (-1, 0)
    for stay, hour in zip(raised.stay.tolist(), raised.hour.tolist(), strict=True):
        if stay != last[0] or hour >= last[1] + QUIET_HOURS:
            alerts, last = alerts + 1, (stay, hour)
    return float(100 * 24 * alerts / never.sum())


def _replayed(bundle: Bundle, histories: Iterable[History]) -> Scored:
    sepsis = Sepsis(bundle, bundle.manifest.profiles["default"])
    replayed = replay(histories, Monitor([sepsis], reasons=False))
    onsets = {o.stay: o.time for o in replayed.outcomes if o.name == "sepsis" and o.value}
    onset = pl.col("stay").replace_strict(
        onsets, default=None, return_dtype=pl.Datetime("us", "UTC")
    )
    # A discharge closes the last hour early, so times are counted from the first.
    start = (pl.col("time") - pl.duration(hours="hour")).first().over("stay")
    news2 = replayed.forecasts.filter(name="news2").select("stay", "hour", news2="value")
    rows = (
        replayed.forecasts.filter(name=Sepsis.name)
        .join(news2, ["stay", "hour"], "left", maintain_order="left")
        .select(
            pl.col("stay").rle_id().cast(pl.Int64),
            "hour",
            (pl.col("hour") - (onset - start).dt.total_seconds() / 3600).alias("after_onset"),
            "value",
            "flagged",
            "news2",
        )
    )
    return Scored._make(column.to_numpy() for column in rows)
