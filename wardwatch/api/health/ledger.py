"""Keeps each forecast's review up to date with the outcomes and the discharges."""

import asyncio
from collections.abc import Iterator, Mapping

import msgspec
from prometheus_client.core import GaugeMetricFamily

from wardwatch.api.health.outcomes import (
    FORECAST_OF,
    KEPT,
    REPEATING,
    SPACE,
    Judged,
    Received,
    judge,
)
from wardwatch.api.health.performance import Review, review
from wardwatch.stream.deployment import Slot
from wardwatch.stream.runtime import Runtime

REVIEWED = 5000  # the latest outcomes of each forecast

_GAUGES = {
    "model_stays": "Discharged stays whose outcome judges the model",
    "model_cases": "Those among them that had the event",
    "model_auroc": "AUROC against the outcomes",
    "model_calibration_slope": "Calibration slope; 1 is right",
    "model_observed_over_predicted": "Events over the sum of the risks; 1 is right",
    "model_recalibration_proposed": "1 while a recalibration waits for an admin",
}
_decode = msgspec.json.Decoder(Received).decode
_DISCHARGED_MEANWHILE = """
WITH known AS (SELECT stored FROM discharged WHERE stay IN (SELECT value FROM json_each(?)))
SELECT count(*) FROM discharged
WHERE stored BETWEEN (SELECT min(stored) FROM known) AND (SELECT max(stored) FROM known)
"""


class Ledger:
    """Only discharged stays count: an event is known at once, and its absence only at the end."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._view = runtime, runtime.view
        self._judged: dict[bytes, Judged] = {}  # by the stored outcome
        self._reviewed: dict[str, tuple[Slot, list[bytes]]] = {}
        self._busy = asyncio.Lock()
        self.reviews: dict[str, Review] = {}

    async def update(self, slots: Mapping[str, Slot]) -> dict[str, Review]:
        async with self._busy:
            latest = await self._latest()
            self._judged = {s: self._judged[s] for stored in latest.values() for s in stored}
            for name, slot in slots.items():
                stored = latest.get(name, [])
                stored = [s for s in stored if not self._judged[s].simulated] or stored
                if self._reviewed.get(name) != (slot, stored):
                    judged = [self._judged[each] for each in stored]
                    coverage = self._coverage(judged)
                    self.reviews[name] = await asyncio.to_thread(review, judged, slot, coverage)
                    self._reviewed[name] = slot, stored
        return self.reviews

    def gauges(self) -> Iterator[GaugeMetricFamily]:
        families = {
            name: GaugeMetricFamily(f"wardwatch_{name}", text, labels=["forecast", "role", "model"])
            for name, text in _GAUGES.items()
        }
        for forecast, (slot, _) in self._reviewed.items():
            for role, model in (("active", slot.active), ("shadow", slot.shadow)):
                for name, value in _figures(self.reviews[forecast], role).items():
                    families[name].add_metric([forecast, role, model.model if model else ""], value)
        yield from families.values()

    async def _latest(self) -> dict[str, list[bytes]]:
        """The stored outcomes of discharged stays by forecast, newest first, each judged."""
        shared, latest = self._runtime.shared, dict[str, list[bytes]]()
        held = [(_decode(stored), stored) for stored in shared.items(SPACE).values()]
        held.sort(key=lambda pair: -pair[0].at)
        if held[KEPT:] and self._runtime.leads():
            await shared.put(SPACE, {old.outcome.key: None for old, _ in held[KEPT:]})
        for received, stored in held[:KEPT]:
            outcome = received.outcome
            chosen = latest.setdefault(FORECAST_OF[outcome.name], [])
            if len(chosen) >= REVIEWED or outcome.stay in self._view.beds:
                continue
            if stored not in self._judged:
                await asyncio.sleep(0)
                if (bed := self._view.bed(outcome.stay)) is None:
                    continue
                self._judged[stored] = judge(outcome, self._view.hours(bed.stay), bed.simulated)
            chosen.append(stored)
        return latest

    def _coverage(self, judged: list[Judged]) -> float | None:
        """Of the stays discharged over the same time, the share that has this outcome."""
        if not judged or judged[0].outcome.name in REPEATING:
            return None
        stays = msgspec.json.encode([each.outcome.stay for each in judged]).decode()
        (count,) = self._view.archive.database.execute(_DISCHARGED_MEANWHILE, (stays,)).fetchone()
        return len(judged) / max(int(count), len(judged))


def _figures(found: Review, role: str) -> dict[str, float]:
    if (record := found.active if role == "active" else found.shadow) is None:
        return {}
    figures: dict[str, float] = {"model_stays": record.stays, "model_cases": record.cases}
    if role == "active":
        figures["model_recalibration_proposed"] = found.proposal is not None
    if performance := record.performance:
        figures["model_auroc"] = performance.auroc.value
        figures["model_calibration_slope"] = performance.slope.value
        figures["model_observed_over_predicted"] = performance.observed_over_predicted
    return figures
