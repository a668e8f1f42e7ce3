from typing import Annotated

import typer

from wardwatch.cli.serve import ConfigFile

commands = typer.Typer()
webhook = typer.Typer(help="Set up and try the endpoints that receive alerts.")
commands.add_typer(webhook, name="webhook", no_args_is_help=True)


@webhook.command()
def secret() -> None:
    """Print a new signing secret."""
    import base64
    import secrets

    print("whsec_" + base64.b64encode(secrets.token_bytes(32)).decode())


@webhook.command()
def test(
    name: Annotated[str | None, typer.Argument(help="One endpoint.", show_default="all")] = None,
    config_file: ConfigFile = None,
) -> None:
    """Send each endpoint one signed test message, which holds no patient's data."""
    import asyncio

    from wardwatch.api.config import load_config
    from wardwatch.api.webhooks.caller import send_test
    from wardwatch.errors import WardwatchError

    endpoints = load_config(config_file).webhooks
    chosen = [endpoint for endpoint in endpoints if name in (None, endpoint.name)]
    if not endpoints:
        raise WardwatchError("there is no endpoint: give --config a file with a [[webhooks]] table")
    if not chosen:
        names = ", ".join(endpoint.name for endpoint in endpoints)
        raise WardwatchError(f"no webhook is named {name!r}; choose from {names}")
    delivered = True
    for endpoint in chosen:
        attempt = asyncio.run(send_test(endpoint))
        print(f"{endpoint.name}: {'delivered' if attempt.succeeded else 'failed'}, {attempt}")
        delivered &= attempt.succeeded
    raise typer.Exit(0 if delivered else 1)
