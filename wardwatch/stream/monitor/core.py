"""The step itself. It does no I/O and reads no clock, so the same log always gives the same result.

A batch is worked in rounds. Each moves every stay on by one thing (a timer, the end of an hour or a
message), as arrays. Timers fire at the time they were due, however late the tick that reveals them.
"""

from collections import defaultdict, deque
from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from wardwatch.clinical.arrays import Bools, Floats, Ints
from wardwatch.clinical.messages import (
    Act,
    Admit,
    Correct,
    Discharge,
    Explain,
    Transfer,
    Update,
)
from wardwatch.models.forecaster import Forecaster
from wardwatch.stream.monitor import audit, checkpoints, swapping, views
from wardwatch.stream.monitor.census import Census
from wardwatch.stream.monitor.episodes import Episodes
from wardwatch.stream.monitor.forecasting import Forecasting, Observer, first_memory
from wardwatch.stream.monitor.moment import Moment
from wardwatch.stream.monitor.patients import Patients
from wardwatch.stream.monitor.readings import Readings, central_values
from wardwatch.stream.monitor.stays import NO_REWIND, NOT_APPLICABLE, Stays, to_time
from wardwatch.stream.monitor.step import ClosedHours, Step
from wardwatch.stream.monitor.wave import Wave
from wardwatch.stream.monitor.wording import Wording
from wardwatch.stream.records import Bed, Entry, Explained, Published
from wardwatch.stream.rules import Rulebook

RELEARNT_PER_TICK = 50  # stays, for a new model in shadow, so that it holds up no alert


class Monitor:
    """Holds every open stay. Not for use from two threads at once.

    Without `reasons`, alerts are the same but do not say why, which spares a replay the cost.
    """

    def __init__(
        self,
        forecasters: Sequence[Forecaster],
        rulebook: Rulebook | None = None,
        *,
        reasons: bool = True,
        observer: Observer | None = None,
    ) -> None:
        self._reasons, self._observer = reasons, observer
        self._stays = Stays(first_memory(forecasters), len(forecasters))
        self._patients = Patients(self._stays, rulebook or Rulebook())
        self._census = Census(self._stays, self._patients)
        self._readings = Readings(self._stays)
        self._run_with(forecasters)
        self._unlearnt: list[str] = []
        self._step = Step()

    def use(self, forecasters: Sequence[Forecaster]) -> None:
        """Go on with other models or calibrations. Stays keep their readings and alerts."""
        if any(forecaster.version not in self._models for forecaster in forecasters):
            self._unlearnt = list(self._stays.rows)
        unseen = {f.version for f in forecasters if not f.shadow}
        unseen -= {f.version for f in self.forecasters if not f.shadow}
        swapping.swap(self._stays, self.forecasters, forecasters)
        self._run_with(forecasters)
        if unseen:
            self._relearn(len(self._unlearnt))
        self._census.unsaved.update(self._stays.rows)

    def step(self, entries: Sequence[Entry]) -> Step:
        step = self._step = Step()
        self._episodes.changes = step.alerts
        queues: dict[str, deque[Entry]] = defaultdict(deque)
        for entry in entries:
            if entry.message.stay is None:
                self._run(queues)
                self._tick(entry)
            else:
                queues[entry.message.stay].append(entry)
        self._run(queues)
        step.repeats, self._census.repeats = self._census.repeats, 0
        step.faults, self._forecasting.faults = sorted(self._forecasting.faults), set()
        return step

    def published(self, step: Step) -> list[Published]:
        """The step as records. Beds show the present, so call this before the next step."""
        return [
            *self._beds(sorted(step.changed)),
            *step.alerts,
            *(hour for closed in step.closed for hour in views.hours(closed, self.forecasters)),
            *step.revised,
            *step.discharged,
            *step.audits,
            *step.explained,
            *step.rejected,
        ]

    def beds(self, stays: Sequence[str] | None = None) -> list[Bed]:
        """Of these stays if they are open, or of all."""
        rows = self._stays.rows
        return self._beds(
            [rows[stay] for stay in (rows if stays is None else stays) if stay in rows]
        )

    @property
    def bytes_per_stay(self) -> int:
        """The size of a stay's row, which never changes."""
        return sum(array[0].nbytes for array in self._stays.columns().values())

    def open_alerts(self) -> set[str]:
        return {e.alert.id for p in self._stays.patients.values() for e in p.episodes.values()}

    def __len__(self) -> int:
        return len(self._stays.rows)

    def stays(self, partition: int | None = None) -> list[str]:
        """Every stay of which something is held, the lately discharged included."""
        held = (*self._stays.rows, *self._census.ended)
        return [stay for stay in held if partition in (None, self.partition(stay))]

    def partition(self, stay: str) -> int:
        ended = self._census.ended.get(stay)
        return ended.partition if ended else int(self._stays.partition[self._stays.rows[stay]])

    def offset(self, stay: str) -> int:
        ended = self._census.ended.get(stay)
        return ended.offset if ended else int(self._stays.offset[self._stays.rows[stay]])

    def take_unsaved(self) -> set[str]:
        """The stays that have changed since the last call."""
        unsaved, self._census.unsaved = self._census.unsaved, set()
        return unsaved

    def save(self, stay: str) -> bytes | None:
        """A checkpoint, or None if nothing is held."""
        if row := self._stays.rows.get(stay):
            return checkpoints.seal(checkpoints.take(self._stays, row, self._models))
        ended = self._census.ended.get(stay)
        return checkpoints.seal(ended) if ended else None

    def restore(self, blob: bytes) -> str:
        saved = checkpoints.unseal(blob)
        stay = saved.stay if isinstance(saved, checkpoints.Ended) else saved.details.stay
        self.forget(stay)
        if isinstance(saved, checkpoints.Ended):
            self._census.ended[stay] = saved
            return stay
        row = checkpoints.put(self._stays, saved, self._models)
        self._patients.apply(row)
        if saved.carried != checkpoints.CARRIED:
            self._readings.restart_memory(row)
        elif self._models.keys() - saved.models.keys():  # a new model learns from the ring
            self._stays.rewind[row] = self._stays.oldest_hour(np.array([row]))[0]
        if self._stays.rewind[row] != NO_REWIND:
            self._stays.due[row] = self._stays.clock[row]  # so that the next tick forecasts
        return stay

    def forget(self, stay: str) -> None:
        self._census.ended.pop(stay, None)
        self._census.unsaved.discard(stay)
        if row := self._stays.rows.get(stay):
            self._stays.remove(row)

    def _run_with(self, forecasters: Sequence[Forecaster]) -> None:
        self.forecasters = forecasters
        self._models = swapping.memory_sizes(forecasters)
        self._forecasting = Forecasting(self._stays, forecasters, self._observer)
        self._wording = Wording(self._stays, self._forecasting, self._reasons)
        self._episodes = Episodes(self._stays, self._wording)

    def _relearn(self, count: int) -> None:
        names, self._unlearnt = self._unlearnt[:count], self._unlearnt[count:]
        rows = [row for name in names if (row := self._stays.rows.get(name))]
        swapping.relearn(self._stays, np.array(rows, int))

    def _tick(self, entry: Entry) -> None:
        if self._unlearnt:
            self._relearn(RELEARNT_PER_TICK)
        stays, now = self._stays, entry.message.time.timestamp()
        due = np.minimum(stays.due, stays.hour_end(slice(None))) < now
        rows = np.flatnonzero(due & stays.live & (stays.partition == entry.partition))
        self._census.unsaved.update(map(stays.name, rows.tolist()))
        while rows.size:
            early, closing = self._next_timers(rows, np.full(len(rows), now))
            rows, closing = rows[early], closing[early]
            current = self._forecasting.refresh(rows, closing)
            self._review(rows[current], closing[current], {})
        self._census.expire(now)

    def _run(self, queues: dict[str, deque[Entry]]) -> None:
        """Work rounds until every stay's queue is empty."""
        wave, ready = Wave.empty(), list(queues)
        while ready or wave.entries:
            if ready:
                wave = wave.joined(self._take([queues[stay].popleft() for stay in ready]))
            if wave.entries:
                wave = wave.where(~self._round(wave))
            self._report_refusals()
            busy = {entry.message.stay for entry in wave.entries}
            for stay in [stay for stay, queue in queues.items() if not queue]:
                del queues[stay]
            ready = [stay for stay in queues if stay not in busy]

    def _take(self, entries: list[Entry]) -> Wave:
        wave = self._census.screen(entries)
        for place, entry in enumerate(wave.entries):  # an admission may have to set the clock
            if type(entry.message) is Admit and not self._stays.patients[wave.rows[place]].admitted:
                self._admit(int(wave.rows[place]), entry, wave.nows[place])
        return wave

    def _round(self, wave: Wave) -> Bools:
        """Move each stay on by one thing. True where its message has been dealt with."""
        rows = wave.rows

        # 1. A timer or the end of an hour comes first, if one is due before the message.
        early, closing = self._next_timers(rows, np.where(wave.applied, -np.inf, wave.nows))
        if (places := np.flatnonzero(~early & ~wave.applied)).size:
            self._apply_all(wave, places)

        # 2. Forecast. A stay whose past has changed sits out rounds until it has caught up.
        current = self._forecasting.refresh(rows, closing | wave.informed)
        done = current & wave.applied

        # 3. Let the alert rules see the result.
        messages = {
            place: message
            for place in np.flatnonzero(done & ~wave.observing).tolist()
            if isinstance(message := wave.entries[place].message, Correct | Discharge | Explain)
        }
        leaving = [place for place, message in messages.items() if isinstance(message, Discharge)]
        current[leaving] = False
        among_current = np.cumsum(current) - 1
        corrections = {among_current[p]: m for p, m in messages.items() if isinstance(m, Correct)}
        self._review(rows[current], closing[current], corrections)
        for place, message in messages.items():
            if isinstance(message, Explain):
                self._explain(rows[[place]], message)
        if leaving:
            self._discharge(rows[leaving], [wave.entries[place] for place in leaving])
        return done

    def _next_timers(self, rows: Ints, until: Floats) -> tuple[Bools, Bools]:
        """Set clocks to whatever is due before `until`. Gives which were, and which end an hour."""
        stays, ends = self._stays, self._stays.hour_end(rows)
        next_up = np.minimum(stays.due[rows], ends)
        early = next_up < until
        closing = early & (ends == next_up)
        stays.clock[rows[early]], stays.notable[rows[closing]] = next_up[early], True
        return early, closing

    def _apply_all(self, wave: Wave, places: Ints) -> None:
        stays = self._stays
        stays.clock[wave.rows[places]] = wave.nows[places]
        wave.applied[places] = wave.informed[places] = True
        if (observed := places[wave.observing[places]]).size:
            rows = wave.rows[observed]
            observations: list[Any] = [wave.entries[place].message for place in observed.tolist()]
            charted = rows[self._readings.observe(rows, wave.times[observed], observations)]
            stays.notable[charted] = True
            self._forecasting.note_charting(charted)
        for place in places[~wave.observing[places]].tolist():
            wave.informed[place] = self._apply(int(wave.rows[place]), wave.entries[place])
        for row, hour in sorted(self._readings.revised):
            self._step.revised.append(views.revised_hour(stays, row, hour))
        self._readings.revised.clear()

    def _report_refusals(self) -> None:
        for entry, rejection in self._census.refused:
            self._step.rejected.append(rejection)
            self._step.audits += audit.records(entry, None, rejection.reason)
            if isinstance(asked := entry.message, Explain):
                self._step.explained.append(
                    Explained(stay=asked.stay, time=asked.time, id=asked.id, explanations=[])
                )
        self._census.refused.clear()

    def _review(self, rows: Ints, closing: Bools, corrections: dict[int, Correct]) -> None:
        if not rows.size:
            return
        moment = self._moment(rows)
        self._episodes.review(moment, corrections)
        self._step.changed.update(views.mark_material(moment).tolist())
        if closing.any():
            self._close_hours(moment.of(closing))

    def _close_hours(self, moment: Moment) -> None:
        stays, rows = self._stays, moment.rows
        self._step.closed.append(
            ClosedHours(
                stays=[stays.name(row) for row in rows.tolist()],
                hours=stays.hour[rows] + 1,
                ends=stays.hour_end(rows),
                values=central_values(stays, rows, stays.hour[rows]),
                estimates=stays.estimates[rows],
                figures=moment.figures(),
            )
        )
        self._forecasting.commit(rows, moment.forecast_statuses)

    def _apply(self, row: int, entry: Entry) -> bool:
        """Any message but an observation. True if the models may have something new to see."""
        message, stays = entry.message, self._stays
        refusal = None
        if isinstance(message, Admit | Update | Transfer):
            if self._patients.update(row, message):
                self._episodes.move(row)
        elif isinstance(message, Correct):
            stays.dirty[row] = True
            # A forecast that stands on what preceded an event is made again.
            stays.triggered[row, stays.triggered[row] >= message.time.timestamp()] = -np.inf
            for value in message.values:
                if not self._readings.correct(row, message.time.timestamp(), value):
                    reason = "the reading is no longer held; give its old value as `was`"
                    self._census.refuse(entry, "too_old_to_correct", reason, "was", value.code)
        elif isinstance(message, Act):
            refusal = self._episodes.act(row, message)
        else:
            return isinstance(message, Discharge)
        stays.notable[row] = True
        self._step.audits += audit.records(entry, stays.patients[row].details.ward, refusal)
        return not isinstance(message, Act)

    def _admit(self, row: int, entry: Entry, now: float) -> None:
        """Count the hours from the admission. Those already past are never forecast."""
        stays, patient, admit = self._stays, self._stays.patients[row], entry.message
        assert isinstance(admit, Admit)
        live = stays.live[row] = entry.received is not None and not admit.simulated
        patient.admitted = True
        patient.details = replace(patient.details, time=admit.time, simulated=not live)
        if not live:
            stays.clock[row] = stays.opened[row] = now
        self._readings.recount(row, admit.time.timestamp(), now)

    def _discharge(self, rows: Ints, entries: list[Entry]) -> None:
        moment = self._moment(rows)
        self._stays.version[rows] += 1
        beds = views.beds(moment)
        self._close_hours(moment)
        for row, entry, bed in zip(rows.tolist(), entries, beds, strict=True):
            assert isinstance(entry.message, Discharge)
            self._episodes.end_all(row, f"the stay was {entry.message.reason}")
            self._step.discharged.append(replace(bed, discharged=entry.message.time))
            self._step.changed.discard(row)
            self._census.close(row, entry)

    def _explain(self, rows: Ints, asked: Explain) -> None:
        moment = self._moment(rows)
        applies = (moment.forecast_statuses[0] != NOT_APPLICABLE) & moment.on_show
        given = np.flatnonzero(applies & ~np.isnan(moment.risks[0])).tolist()
        explanations = [self._wording.explain(moment, np.array([0]), n)[0] for n in given]
        time = to_time(moment.now[0])
        self._step.explained.append(
            Explained(stay=asked.stay, time=time, id=asked.id, explanations=explanations)
        )

    def _moment(self, rows: Ints) -> Moment:
        return Moment(self._stays, rows, self.forecasters)

    def _beds(self, rows: list[int]) -> list[Bed]:
        return views.beds(self._moment(np.array(rows))) if rows else []
