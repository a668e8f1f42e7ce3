"""Wardwatch from Python: replay histories into data frames, or feed a monitor by hand."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from wardwatch.clinical.intake import salvage
from wardwatch.clinical.messages import Explain, Rejection
from wardwatch.errors import WardwatchError
from wardwatch.models.catalogue import load_forecasters
from wardwatch.simulator import replay as full_speed
from wardwatch.simulator.readers import read_histories
from wardwatch.stream.monitor import Monitor
from wardwatch.stream.records import Alert, Bed, Entry, Explanation
from wardwatch.stream.rules import Rulebook


def replay(
    path: Path | str,
    *,
    profile: str = "default",
    models: Path | str | None = None,
    rulebook: Rulebook | None = None,
    reasons: bool = False,
    **reading: Any,
) -> full_speed.Replayed:
    """Polars frames of `forecasts`, `alerts` and `rejected`, as `wardwatch replay` writes them.

    `reading` is for `read_histories`: `format`, `stays`, `limit`, `timezone` and so on.
    """
    forecasters = load_forecasters(Path(models) if models else None, profile)
    monitor = Monitor(forecasters, rulebook, reasons=reasons)
    return full_speed.replay(read_histories(path, **reading), monitor)


class Ward:
    """A monitor whose clock is the messages' own. It stores nothing.

    >>> ward = Ward()
    >>> values = [{"code": "spo2", "value": 85}]
    >>> message = {"type": "observe", "stay": "s1", "time": "2027-01-02T08:05:00Z"}
    >>> [alert.reasons[0].text for alert in ward.send(message | {"values": values})]
    ['SpO2 85%']
    """

    def __init__(
        self,
        profile: str = "default",
        models: Path | str | None = None,
        rulebook: Rulebook | None = None,
    ) -> None:
        self._monitor = Monitor(
            load_forecasters(Path(models) if models else None, profile), rulebook
        )
        self.rejected: list[Rejection] = []  # all that has been set aside

    def send(self, *messages: Mapping[str, Any]) -> list[Alert]:
        """Take messages shaped as the JSON ones are. Gives the changes to alerts."""
        cleaned = (salvage(dict(m), self.rejected, index) for index, m in enumerate(messages))
        step = self._monitor.step([Entry(message) for message in cleaned if message is not None])
        self.rejected += step.rejected
        return step.alerts

    def bed(self, stay: str) -> Bed:
        """An open stay's latest readings, scores and forecasts."""
        if not (beds := self._monitor.beds([stay])):
            raise WardwatchError(f"no stay {stay!r} is open")
        return beds[0]

    def explain(self, stay: str) -> list[Explanation]:
        asked = Explain(stay=stay, time=self.bed(stay).time)
        return self._monitor.step([Entry(asked)]).explained[0].explanations
