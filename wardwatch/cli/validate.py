"""`wardwatch validate` and `wardwatch calibrate`: prove the forecasts on a hospital's history."""

from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wardwatch.cli import _histories as shared
from wardwatch.cli.serve import ConfigFile
from wardwatch.errors import WardwatchError

if TYPE_CHECKING:
    from wardwatch.validation.evaluation.calibrate import Calibrated
    from wardwatch.validation.evaluation.people import Choice
    from wardwatch.validation.evaluation.study import Site

commands = typer.Typer()
_WHICH = "Which stays"
_FIGURES = {
    "alerts_per_100_patient_days": ("alerts per 100 patient-days", ".1f"),
    "cases_caught": ("events caught", ".0%"),
    "observed_over_predicted": ("observed over predicted", ".2f"),
    "calibration_intercept": ("calibration intercept", ".2f"),
    "calibration_slope": ("calibration slope", ".2f"),
    "brier": ("Brier score", ".5f"),
}


class Part(StrEnum):
    train, tune, test = "train", "tune", "test"


Models = Annotated[Path | None, typer.Option(help="A folder of model bundles.")]
Profile = Annotated[str | None, typer.Option(help="A site profile's name or file.")]
Forecasts = Annotated[list[str] | None, typer.Option(help="Only this one. May be repeated.")]
Parts = Annotated[
    list[Part] | None,
    typer.Option(help="Patients of this part of the training split.", rich_help_panel=_WHICH),
]
Day = Annotated[
    datetime | None,
    typer.Option(formats=["%Y-%m-%d"], help="By the day of admission.", rich_help_panel=_WHICH),
]
Hospitals = Annotated[
    list[str] | None, typer.Option(help="May be repeated.", rich_help_panel=_WHICH)
]
Unseen = Annotated[
    bool,
    typer.Option(
        "--unseen", help="Leave out stays that a model learnt from.", rich_help_panel=_WHICH
    ),
]


@commands.command()
def validate(
    path: shared.Source,
    out: Annotated[Path, typer.Option(help="A folder for report.html and metrics.json.")],
    export: Annotated[
        bool, typer.Option("--export", help="Also write the rows as Parquet.")
    ] = False,
    forecast: Forecasts = None,
    profile: Profile = None,
    models: Models = None,
    config_file: ConfigFile = None,
    outcomes: shared.Outcomes = None,
    format: shared.Format = None,
    limit: shared.Limit = None,
    timezone: shared.Timezone = None,
    date_order: shared.DateOrder = None,
    mapping: shared.MappingFile = None,
    eicu: shared.Eicu = None,
    part: Parts = None,
    since: Day = None,
    until: Day = None,
    hospital: Hospitals = None,
    unseen: Unseen = False,
) -> None:
    """Replay past stays through the monitor, and report what would have happened."""
    from wardwatch.simulator.readers import read_histories
    from wardwatch.validation.evaluation import files, study
    from wardwatch.validation.evaluation.quality import quality
    from wardwatch.validation.report.page import render

    site, choice = (
        _site(config_file, models, profile),
        _choice(part, since, until, hospital, unseen),
    )
    histories = read_histories(
        path,
        format,
        limit=limit,
        timezone=timezone,
        date_order=date_order,
        mapping=mapping,
        eicu=eicu,
        outcomes=outcomes,
    )
    out.mkdir(mode=0o700, parents=True, exist_ok=True)  # fail now, not after the replay
    with shared.progress_bar(histories.total) as show:
        found = study.validate(histories, site, choice, forecast or (), show)
    about = {
        "source": path.resolve().name,
        "choice": choice.words,
        "profile": Path(site.profile).name,
    }
    data = about | quality(found.cohort, histories.unmapped)
    files.write_metrics(found, data, out / "metrics.json")
    (out / "report.html").write_text(render(found, data), "utf-8")
    if export:
        files.export(found, out)
    shared.report(path, found.cohort.summary, histories)
    for each in found.assessments:
        typer.echo(f"{each.forecaster.name}: {each.headline.text}")
    typer.echo(f"Wrote {out / 'report.html'}", err=True)


@commands.command()
def calibrate(
    path: shared.Source,
    out: Annotated[Path, typer.Option(metavar="PROFILE", help="The JSON file to write.")],
    budget: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[FORECAST=]N",
            help="At most N alerts per 100 patient-days, from each forecast or from the one named.",
        ),
    ] = None,
    forecast: Forecasts = None,
    profile: Annotated[str | None, typer.Option(help="The profile to start from.")] = None,
    models: Models = None,
    config_file: ConfigFile = None,
    outcomes: shared.Outcomes = None,
    format: shared.Format = None,
    limit: shared.Limit = None,
    timezone: shared.Timezone = None,
    date_order: shared.DateOrder = None,
    mapping: shared.MappingFile = None,
    eicu: shared.Eicu = None,
    part: Parts = None,
    since: Day = None,
    until: Day = None,
    hospital: Hospitals = None,
    unseen: Unseen = False,
) -> None:
    """Write a site profile: risks fitted to local outcomes, and thresholds to an alert budget."""
    from functools import partial

    import msgspec

    from wardwatch.simulator.readers import read_histories
    from wardwatch.validation.evaluation.calibrate import calibrate

    site, choice = (
        _site(config_file, models, profile),
        _choice(part, since, until, hospital, unseen),
    )
    budgets = dict(map(_budget, budget or ()))
    read = partial(
        read_histories,
        path,
        format,
        limit=limit,
        timezone=timezone,
        date_order=date_order,
        mapping=mapping,
        eicu=eicu,
        outcomes=outcomes,
    )
    if out.is_dir():
        raise WardwatchError(f"{out} is a folder; name a file, such as {out / 'site.json'}")
    out.parent.mkdir(parents=True, exist_ok=True)
    with shared.progress_bar((histories := read()).total) as show:
        readings = [histories]
        found = calibrate(
            lambda: readings.pop() if readings else read(),
            site,
            choice,
            budgets,
            forecast or (),
            show,
        )
    out.write_bytes(msgspec.json.format(msgspec.json.encode(found.profile)))
    shared.report(path, found.cohort.summary, histories)
    _print(found)
    typer.echo(f"Wrote {out}. Use it with --profile {out}", err=True)


def _site(config_file: Path | None, models: Path | None, profile: str | None) -> "Site":
    from wardwatch.api.config import load_config
    from wardwatch.validation.evaluation.study import Site

    config = load_config(config_file, models=models, profile=profile)
    folder = Path(config.server.models) if config.server.models else None
    return Site(folder, config.server.profile, config.rulebook)


def _choice(
    parts: list[Part] | None,
    since: datetime | None,
    until: datetime | None,
    hospitals: list[str] | None,
    unseen: bool,
) -> "Choice":
    from wardwatch.validation.evaluation.people import Choice

    first, last = (day.date() if day else None for day in (since, until))
    return Choice(parts or (), first, last, hospitals or (), unseen)


def _budget(text: str) -> tuple[str | None, float]:
    name, _, number = text.rpartition("=")
    if not number.replace(".", "", 1).isdecimal() or not 0 < float(number) <= 1000:
        raise WardwatchError(f"a budget is a number above 0 and up to 1000, not {text!r}")
    return name or None, float(number)


def _print(found: "Calibrated") -> None:
    typer.echo(f"On {found.kept_back:,} stays kept back from a fit to the others:")
    for fit in found.fits:
        cases = f" ({fit.before['cases']:,} cases)" if "cases" in fit.before else ""
        typer.echo(
            f"\n{fit.forecaster.name + cases:<34}" + f"{'before':>9}{'after':>9}" * bool(fit.before)
        )
        for key, (label, shape) in _FIGURES.items():
            if key in fit.before:
                typer.echo(f"  {label:<32}{fit.before[key]:>9{shape}}{fit.after[key]:>9{shape}}")
        if fit.forecaster.alert_kind:
            before, after = fit.forecaster.calibration.alert, fit.calibration.alert
            typer.echo(f"  {'alerts from a risk of':<32}{before:>9.1%}{after:>9.1%}")
        for note in fit.notes:
            typer.echo(f"  Note: {note}.")
    typer.echo("\nThe profile itself is fitted on every stay. Limits and NEWS2 alert besides.")
