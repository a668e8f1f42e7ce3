"""Which forecasts exist, and loading them."""

from pathlib import Path

from wardwatch.models.forecaster import Forecaster


def load_forecasters(models: Path | None = None, profile: str = "default") -> list[Forecaster]:
    return []
