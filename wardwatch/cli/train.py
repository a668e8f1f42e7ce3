"""`wardwatch train`: fit a forecast to histories."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wardwatch.cli import _histories as shared
from wardwatch.errors import WardwatchError, needing

if TYPE_CHECKING:
    from wardwatch.simulator.history import History

commands = typer.Typer()


@commands.command()
def train(
    forecast: Annotated[str, typer.Argument(help="Which forecast, such as sepsis.")],
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Histories.")],
    out: Annotated[Path, typer.Option(help="A folder of models. The bundle goes in FORECAST/.")],
    seed: int = 0,
    credit: Annotated[str, typer.Option(help="Whose data it is, for the model card.")] = "",
    format: shared.Format = None,
    limit: shared.Limit = None,
    timezone: shared.Timezone = None,
    date_order: shared.DateOrder = None,
    mapping: shared.MappingFile = None,
    eicu: shared.Eicu = None,
) -> None:
    """Train a forecast, test it on patients kept back, and write its bundle and model card."""
    from importlib import import_module

    from wardwatch.models.catalogue import FORECASTS
    from wardwatch.simulator.readers import read_histories
    from wardwatch.validation.training.run import Run

    if forecast not in FORECASTS:
        raise WardwatchError(
            f"there is no forecast {forecast!r}; choose from {', '.join(FORECASTS)}"
        )
    with needing("train"):
        trainer = import_module(f"wardwatch.validation.training.{forecast}")

    def read(path: Path) -> "Iterator[History]":
        return read_histories(
            path,
            format,
            limit=limit,
            timezone=timezone,
            date_order=date_order,
            mapping=mapping,
            eicu=eicu,
        )

    out.mkdir(parents=True, exist_ok=True)  # fail now, not after the training
    trainer.train(
        Run(paths, read, out / forecast, seed, credit, lambda text: typer.echo(text, err=True))
    )
    typer.echo(f"Wrote {out / forecast}. Use it with --models {out}", err=True)
