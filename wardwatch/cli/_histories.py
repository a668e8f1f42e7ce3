"""What the commands that read histories share: their options, progress bar and summary."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wardwatch.errors import WardwatchError

if TYPE_CHECKING:
    from wardwatch.simulator.source import Histories
    from wardwatch.simulator.summary import Summary

_INPUT = "Input"
_COMMONEST = 10

Source = Annotated[Path, typer.Argument(metavar="PATH", help="A file, folder or archive.")]
Format = Annotated[
    str | None,
    typer.Option(
        help="jsonl, csv, physionet2019, physionet2012, mimic-iv, eicu, yaib, vienna, hl7 or "
        "fhir. Usually the path shows which.",
        rich_help_panel=_INPUT,
    ),
]
Stays = Annotated[
    list[str] | None,
    typer.Option("--stay", help="Only this stay. May be repeated.", rich_help_panel=_INPUT),
]
Limit = Annotated[
    int | None, typer.Option(min=1, help="Only the first N stays.", rich_help_panel=_INPUT)
]
Timezone = Annotated[
    str | None,
    typer.Option(help="For times that have none, such as Europe/Vienna.", rich_help_panel=_INPUT),
]
DateOrder = Annotated[
    str | None,
    typer.Option(help="dmy, mdy or ymd, for dates such as 02/01/2027.", rich_help_panel=_INPUT),
]
MappingFile = Annotated[
    Path | None,
    typer.Option(help="A TOML file of local columns and codes.", rich_help_panel=_INPUT),
]
Outcomes = Annotated[
    Path | None,
    typer.Option(help="A table of stay, name, value and time.", rich_help_panel=_INPUT),
]
Eicu = Annotated[
    Path | None,
    typer.Option(
        help="With yaib: the eICU folder that adds treatments and outcomes.", rich_help_panel=_INPUT
    ),
]


@contextmanager
def progress_bar(total: int | None, shown: bool = True) -> Iterator[Callable[["Summary"], None]]:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True)
    with Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not (shown and console.is_terminal),
    ) as progress:
        task = progress.add_task("Stays", total=total)
        yield lambda summary: progress.update(task, completed=summary.stays)


def report(path: Path, summary: "Summary", histories: "Histories") -> None:
    if not summary.stays and not summary.set_aside:
        raise WardwatchError(f"{path} holds no stays")
    counts = [_count(summary.stays, "stay"), f"{_count(summary.values, 'value')} used"]
    counts.append(f"{summary.set_aside.total():,} set aside")
    if summary.hours:
        counts += [_count(summary.hours, "hour"), _count(summary.alerts, "alert")]
    lines = [", ".join(counts)]
    for cause, count in summary.set_aside.most_common():
        example = summary.examples.get(cause)
        lines.append(f"  {count:>9,}  {cause}" + (f", as in: {example.reason}" if example else ""))
    if unmapped := summary.unknown_codes + histories.unmapped:
        lines.append(f"Commonest of {_count(len(unmapped), 'unmapped code')}:")
        lines += [f"  {count:>9,}  {code}" for code, count in unmapped.most_common(_COMMONEST)]
    for line in lines:  # a file's own text must not steer the terminal
        typer.echo("".join(c if c.isprintable() else "?" for c in line[:300]), err=True)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
