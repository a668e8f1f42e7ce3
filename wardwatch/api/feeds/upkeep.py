"""The reception desk's chores: counting what waits, expiring it, and forgetting past patients."""

import asyncio
import itertools
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress

from wardwatch.api.feeds.reception import TURN, Reception, Work
from wardwatch.api.feeds.store import Draft, check_version
from wardwatch.api.station import Station
from wardwatch.stream.runtime import Overloaded, Unavailable
from wardwatch.stream.tasks import beside
from wardwatch.stream.view import News

REVIEW_SECONDS = 60.0
REVIEWS_TO_A_FULL_ONE = 360


@asynccontextmanager
async def receiving(station: Station) -> AsyncIterator[None]:
    await check_version(station.runtime.shared)
    reception = station.parts[Reception] = Reception(station)
    upkeep = _Upkeep(station, reception)
    await upkeep.recount()
    async with beside(reception.run(), upkeep.review_waiting(), upkeep.follow_admissions()):
        yield


class _Upkeep:
    def __init__(self, station: Station, reception: Reception) -> None:
        self._station, self._reception = station, reception
        self._admitted: set[str] = set()  # the patients of stays that have just opened
        self._news = asyncio.Event()
        station.view.listeners.append(self._hear)
        station.checks.append(self._problems)
        waiting = reception.waiting.values()
        held = station.metrics.gauge("held_results", "Results that wait for an admission")
        held.set_function(lambda: sum(results for results, _ in waiting))
        patients = station.metrics.gauge("unadmitted_patients", "With results and no admission")
        patients.set_function(lambda: len(waiting))

    async def recount(self) -> list[str]:
        """Other servers may have changed what waits."""
        shared = self._station.runtime.shared
        patients = list({*Draft(shared).waiting, *self._reception.waiting})
        for start in range(0, len(patients), TURN):
            self._reception.recount(patients[start : start + TURN])
            await asyncio.sleep(0)
        return patients

    async def review_waiting(self) -> None:
        for turn in itertools.count():
            patients = await self.recount()
            if self._station.runtime.leads():
                if turn % REVIEWS_TO_A_FULL_ONE == 1:
                    patients += Draft(self._station.runtime.shared).tables.patients
                await self._review(patients)
            await asyncio.sleep(REVIEW_SECONDS)

    async def follow_admissions(self) -> None:
        """An admission that came as a plain message claims its patient's results at once."""
        while True:
            await self._news.wait()
            self._news.clear()
            values, self._admitted = self._admitted, set()
            holders = Draft(self._station.runtime.shared).tables.holders
            patients = {key for value in values for key in holders.get(value, {}).values()}
            await self._review(patients & self._reception.waiting.keys())

    async def _review(self, patients: Iterable[str]) -> None:
        keys = list(patients)
        with suppress(Overloaded, Unavailable):  # the next review will see to them
            for start in range(0, len(keys), TURN):
                await self._reception.do(_reviewing(keys[start : start + TURN]))

    def _hear(self, news: News) -> None:
        for before, bed in news.beds if self._reception.waiting else ():
            if bed.patient and bed.admitted and not (before and before.admitted):
                self._admitted.add(bed.patient)
                self._news.set()

    def _problems(self) -> list[str]:
        waiting = self._reception.waiting.values()
        count = sum(1 for results, routine in waiting if results and not routine)
        who = "1 patient" if count == 1 else f"{count:,} patients"
        return [f"results of {who} wait for an admission, unmonitored"] if count else []


def _reviewing(patients: list[str]) -> Work:
    return lambda registry, now: [registry.review(patient, now) for patient in patients]
