"""The shape of an hourly label."""

from dataclasses import dataclass

from wardwatch.clinical.arrays import Bools


@dataclass(frozen=True)
class Labels:
    """One entry for each hour of stay, the first for hour 1."""

    positive: Bools
    scored: Bools  # the hours whose truth is known, and on which a forecast is judged
