"""`wardwatch convert`: any supported input as the monitor's own messages."""

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from wardwatch.cli import _histories as shared

commands = typer.Typer()


@commands.command()
def convert(
    path: shared.Source,
    format: shared.Format = None,
    stay: shared.Stays = None,
    limit: shared.Limit = None,
    timezone: shared.Timezone = None,
    date_order: shared.DateOrder = None,
    mapping: shared.MappingFile = None,
    eicu: shared.Eicu = None,
    outcomes: Annotated[
        Path | None, typer.Option(help="Write the outcomes to this .csv or .parquet file.")
    ] = None,
    rejected: Annotated[
        Path | None, typer.Option(help="Write what was set aside to this JSON Lines file.")
    ] = None,
) -> None:
    """Print histories as JSON Lines messages, with concept codes and canonical units."""
    import msgspec

    from wardwatch.errors import WardwatchError
    from wardwatch.simulator.outcomes import recording
    from wardwatch.simulator.readers import read_histories
    from wardwatch.simulator.summary import Summary, timelines

    for output in (outcomes, rejected):
        if output and output.resolve() in (given.resolve() for given in (path, mapping) if given):
            raise WardwatchError(f"{output} is an input, and would be overwritten")
    histories = read_histories(
        path,
        format,
        stays=stay or None,
        limit=limit,
        timezone=timezone,
        date_order=date_order,
        mapping=mapping,
        eicu=eicu,
    )
    summary, as_lines = Summary(), msgspec.json.Encoder().encode_lines
    with ExitStack() as stack:
        show = stack.enter_context(shared.progress_bar(histories.total, not sys.stdout.isatty()))
        aside = stack.enter_context(rejected.open("wb")) if rejected else None
        stays = recording(histories, outcomes) if outcomes else histories
        for messages in timelines(stays, summary, lambda r: aside and aside.write(as_lines(r))):
            sys.stdout.buffer.write(as_lines(messages))
            show(summary)
    sys.stdout.buffer.flush()
    shared.report(path, summary, histories)
