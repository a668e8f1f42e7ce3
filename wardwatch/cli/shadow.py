"""`wardwatch shadow`: hand a candidate bundle to a running server."""

from pathlib import Path
from typing import Annotated

import typer

from wardwatch.errors import WardwatchError

commands = typer.Typer()


@commands.command()
def shadow(
    bundle: Annotated[Path, typer.Argument(help="A bundle's folder, such as models/sepsis.")],
    to: Annotated[str, typer.Option(metavar="URL", help="The server.")],
    token: Annotated[str, typer.Option(envvar="WARDWATCH_TOKEN", help="An admin's token.")],
    profile: Annotated[Path | None, typer.Option(help="A site profile fitted to it.")] = None,
) -> None:
    """Run a candidate model unseen beside the one in use, to compare and perhaps promote it."""
    import msgspec

    from wardwatch.models.bundle import MANIFEST, Bundle
    from wardwatch.models.profile import read_profile
    from wardwatch.simulator.sender import HttpSender

    if not (bundle / MANIFEST).is_file():
        raise WardwatchError(f"{bundle} has no {MANIFEST}; name the folder of one forecast")
    candidate, calibration = Bundle.read(bundle), None
    if profile:
        fitted = {each.model: each for each in read_profile(profile).forecasts.values()}
        if (calibration := fitted.get(candidate.manifest.version)) is None:
            raise WardwatchError(f"{profile} was not fitted to model {candidate.manifest.version}")
    with HttpSender(to, token, route="/v1/models/shadow", patience=10) as sender:
        reply = sender.post(msgspec.json.encode({"bundle": candidate, "calibration": calibration}))
    if not reply.is_success:
        raise WardwatchError(f"the server answered {reply.status_code}: {reply.text[:200]!r}")
    typer.echo(f"{reply.json()['detail']}. Compare and promote it on the model-health page.")
