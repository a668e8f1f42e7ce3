from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from wardwatch.cli.serve import ConfigFile, DataDir, Kafka

if TYPE_CHECKING:
    from wardwatch.api.tokens import Tokens

Result = TypeVar("Result")

commands = typer.Typer()
token = typer.Typer(
    help="Make, list and revoke tokens, even while the server runs.", no_args_is_help=True
)
commands.add_typer(token, name="token")


@token.command()
def create(
    role: Annotated[str, typer.Option(help="ingest, display, clinician or admin.")],
    name: Annotated[str | None, typer.Option(help="The actor in the audit trail.")] = None,
    ward: Annotated[list[str] | None, typer.Option(help="Only this ward; repeatable.")] = None,
    data_dir: DataDir = None,
    kafka: Kafka = None,
    config_file: ConfigFile = None,
) -> None:
    """Print a new token. It cannot be shown again."""
    typer.echo(_with_tokens(config_file, data_dir, kafka, lambda t: t.create(role, name, ward)))


@token.command("list")
def list_tokens(
    data_dir: DataDir = None, kafka: Kafka = None, config_file: ConfigFile = None
) -> None:
    """Print each token's id, role, day of creation, name and wards."""

    async def show(tokens: "Tokens") -> None:
        for each in tokens.all():
            wards = ", ".join(each.wards or ["all wards"])
            typer.echo(
                f"{each.id}  {each.role:<9}  {each.created:%Y-%m-%d}  {each.name}  ({wards})"
            )

    _with_tokens(config_file, data_dir, kafka, show)


@token.command()
def revoke(
    id_or_name: str, data_dir: DataDir = None, kafka: Kafka = None, config_file: ConfigFile = None
) -> None:
    """Revoke a token by its id, or every token with a name. Their websockets close."""
    for each in _with_tokens(config_file, data_dir, kafka, lambda t: t.revoke(id_or_name)):
        typer.echo(f"revoked {each.id}  {each.name}")


def _with_tokens(
    config_file: Path | None,
    data_dir: Path | None,
    kafka: str | None,
    use: Callable[["Tokens"], Awaitable[Result]],
) -> Result:
    import asyncio
    from contextlib import closing

    from wardwatch.api.config import load_config
    from wardwatch.api.tokens import Tokens
    from wardwatch.stream.embedded.shared import SqliteShared

    config = load_config(config_file, data_dir=data_dir, kafka=kafka)

    async def main() -> Result:
        if config.server.kafka:
            from wardwatch.stream.kafka.shared import open_shared

            async with open_shared(config.server.kafka, config.kafka) as on_kafka:
                return await use(Tokens(on_kafka))
        with closing(SqliteShared(Path(config.server.data_dir))) as shared:
            return await use(Tokens(shared))

    return asyncio.run(main())
