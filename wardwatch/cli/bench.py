from typing import Annotated

import typer

commands = typer.Typer()


@commands.command()
def bench(
    names: Annotated[list[str] | None, typer.Argument(help="Which ones; all by default.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON array.")] = False,
) -> None:
    """Measure speed and memory on this machine, beside their targets."""
    import msgspec

    from wardwatch.validation.bench import run

    rows = []
    for benchmark, found in run(names or ()):
        rows.append({"benchmark": benchmark, **msgspec.to_builtins(found), "met": found.met})
        value = f"{found.value:,.{0 if abs(found.value) >= 100 else 2}f}"
        line = f"{benchmark:<12} {found.name:<66} {value:>10} {found.unit:<10}"
        if found.met is not None:
            bound = f"≥ {found.at_least:,g}" if found.at_most is None else f"≤ {found.at_most:,g}"
            line += f" {'met' if found.met else 'MISSED'}: {bound}"
        if found.goal is not None:
            line += f" (goal {found.goal:,g})"
        typer.echo(line.rstrip(), err=as_json)
    if as_json:
        typer.echo(msgspec.json.format(msgspec.json.encode(rows)))
