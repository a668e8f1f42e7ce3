"""The life of an alert: raised, answered, escalated, raised again, and ended."""

from typing import Any

import numpy as np
import xxhash
from msgspec.structs import replace

from wardwatch.clinical.arrays import Bools, Floats
from wardwatch.clinical.messages import Act, Correct
from wardwatch.stream.monitor.moment import Moment
from wardwatch.stream.monitor.patients import PRIORITIES
from wardwatch.stream.monitor.signals import Signals, read_signals
from wardwatch.stream.monitor.stays import Episode, Stays, to_time
from wardwatch.stream.monitor.wording import Grounds, Wording
from wardwatch.stream.records import Alert, AlertState
from wardwatch.stream.rules import KINDS

_UNANSWERED: dict[str, Any] = {"actor": None, "answer": None, "note": None, "until": None}
_INSTANT = 1e-3  # seconds; what sums of times may be out by


class Episodes:
    def __init__(self, stays: Stays, wording: Wording) -> None:
        self._stays = stays
        self._wording = wording
        self.changes: list[Alert] = []

    def review(self, moment: Moment, corrections: dict[int, Correct]) -> None:
        """Bring every kind of alert in line with this moment. `corrections` are by place."""
        stays, rows, now = self._stays, moment.rows, moment.now[:, None]
        signals = read_signals(moment)

        # 1. Take back what rested on a wrong reading.
        for place, correction in corrections.items():
            self._reconsider(moment, signals, place, correction)
        stays.level[rows], stays.severity[rows] = signals.level, signals.severity

        # 2. End what has settled or been switched off. Any relapse restarts the wait.
        is_open = stays.priority[rows] > 0
        ends = np.minimum(stays.ends[rows], now + signals.settle)
        ends = stays.ends[rows] = np.where(is_open & (signals.settle < np.inf), ends, np.inf)
        off = stays.allowed[rows] == 0
        for place, kind in _cells((ends <= now) | (is_open & off)):
            note = "no longer alerted on for this patient" if off[place, kind] else None
            self._end(int(rows[place]), kind, "resolved", note)

        # 3. Raise what is new or worse, once it has lasted.
        waits = self._rise(moment, signals)

        # 4. Escalate what nobody has answered, and wake what was snoozed.
        for place, kind in _cells(stays.timer[rows] <= now):
            self._expire(int(rows[place]), kind)

        timers = np.minimum(np.minimum(stays.timer[rows], stays.ends[rows]), waits)
        silence = np.where(signals.silent_from > moment.now, signals.silent_from, np.inf)
        stays.due[rows] = np.minimum(timers.min(axis=1), silence)

    def act(self, row: int, act: Act) -> str | None:
        """Take someone's answer, or say why not."""
        stays, patient = self._stays, self._stays.patients[row]
        episode = next((e for e in patient.episodes.values() if e.alert.id == act.alert), None)
        if episode is None:
            return "this alert has ended, or is not this stay's"
        alert, kind = episode.alert, KINDS.index(episode.alert.kind)
        state = "snoozed" if act.action == "snooze" else "acknowledged"
        overtaken = act.seq is not None and act.seq < episode.turned
        if overtaken or (alert.state == state and (act.seq is None or state == "acknowledged")):
            if alert.actor:
                return f"already {alert.state} by {alert.actor}"
            return "the alert has been raised again since; look at it afresh"
        until = np.inf
        if act.action == "snooze":
            longest = patient.rules.longest_snooze_minutes
            seconds = (act.until - act.time).total_seconds() if act.until else 0
            if not 0 < seconds <= 60 * longest + 1:
                return f"a snooze needs an `until` within {longest:g} minutes"
            until = stays.clock[row] + seconds  # a simulated stay has a clock of its own
        stays.timer[row, kind] = until
        stays.worse_at[row, kind] = np.fmax(
            stays.worse_at[row, kind], stays.severity[row, kind] + 1
        )
        answer = {"actor": act.actor, "answer": act.reason, "note": act.note}
        ends = to_time(until) if until < np.inf else None
        episode.turned = self._change(row, episode, state, state=state, until=ends, **answer).seq
        return None

    def move(self, row: int) -> None:
        """Open alerts follow the patient."""
        patient = self._stays.patients[row]
        for episode in patient.episodes.values():
            shadow = episode.alert.shadow and patient.rules.shadow  # once told, always told
            self._change(row, episode, "moved", shadow=shadow)

    def end_all(self, row: int, note: str) -> None:
        for kind in list(self._stays.patients[row].episodes):
            self._end(row, KINDS.index(kind), "resolved", note)

    def _rise(self, moment: Moment, signals: Signals) -> Floats:
        """Returns when each kind that is still waiting will be due."""
        stays, rows, now = self._stays, moment.rows, moment.now[:, None]
        priority, quiet_until = stays.priority[rows], stays.quiet_until[rows]
        called_for = signals.level > 0
        rising = (signals.level > priority) | (
            called_for & (signals.severity >= stays.worse_at[rows] - 1e-9)
        )
        hushed = (
            (priority == 0) & (now < quiet_until) & (signals.level <= stays.quiet_priority[rows])
        )
        rising &= ~hushed

        # Time in breach builds up and drains away, so one good reading does not reset the count.
        # A feed that arrives in bundles is timed by its readings.
        newest = np.maximum(moment.newest_vital, stays.opened[rows])
        by_readings = np.minimum(newest - stays.reviewed_vital[rows], stays.persist[rows] / 2)
        elapsed = np.maximum(moment.now - stays.reviewed[rows], by_readings)[:, None]
        held = stays.held[rows] + np.where(stays.rising[rows], elapsed, -elapsed)
        held = held.clip(0, stays.persist[rows, None])
        fires = rising & (held >= signals.persist - _INSTANT)
        waiting = rising & ~fires
        stays.held[rows], stays.rising[rows] = np.where(fires, 0, held), waiting
        stays.reviewed[rows], stays.reviewed_vital[rows] = moment.now, newest

        for kind in np.flatnonzero(fires.any(axis=0)).tolist():
            places = np.flatnonzero(fires[:, kind])
            all_grounds = self._wording.grounds(moment, places, kind)
            for place, grounds in zip(places.tolist(), all_grounds, strict=True):
                self._raise(int(rows[place]), kind, grounds, signals.value[place, kind])
        later = np.where(hushed & called_for, quiet_until, np.inf)
        return np.where(waiting, now + signals.persist - held, later)

    def _raise(self, row: int, kind: int, grounds: Grounds, value: float) -> None:
        stays, name = self._stays, KINDS[kind]
        patient, now = stays.patients[row], float(stays.clock[row])
        level = max(stays.level[row, kind], stays.priority[row, kind])
        stays.priority[row, kind] = stays.quiet_priority[row, kind] = level
        stays.worse_at[row, kind] = stays.severity[row, kind] + 1
        stays.quiet_until[row, kind] = now + 60 * patient.rules.quiet_minutes[name]
        facts = _facts(grounds, value) | {"priority": PRIORITIES[level]}
        episode = patient.episodes.get(name)
        if episode is None:
            stays.episodes[row, kind] += 1
            stay = patient.details.stay
            alert = Alert(
                id=xxhash.xxh3_128_hexdigest(
                    f"{stay}|{name}|{now}|{stays.episodes[row, kind]}".encode()
                ),
                seq=0,
                stay=stay,
                time=to_time(now),
                raised=to_time(now),
                kind=name,
                group=grounds.group,
                state="raised",
                change="raised",
                shadow=patient.rules.shadow,
                **facts,
            )
            episode = patient.episodes[name] = Episode(alert, grounds.basis, 0)
        before = episode.alert
        # Getting worse must not put off an escalation, nor undo one.
        state = "escalated" if before.state == "escalated" else "raised"
        running = stays.timer[row, kind] if before.state == "raised" else np.inf
        if state == "raised":
            stays.timer[row, kind] = min(running, self._escalation(row, facts["priority"]))
        change = "worsened" if before.seq else "raised"
        episode.basis = grounds.basis
        episode.turned = self._change(row, episode, change, state=state, **facts, **_UNANSWERED).seq

    def _expire(self, row: int, kind: int) -> None:
        stays = self._stays
        episode = stays.patients[row].episodes[KINDS[kind]]
        if episode.alert.state != "snoozed":
            stays.timer[row, kind] = np.inf
            self._change(row, episode, "escalated", state="escalated")
        elif stays.ends[row, kind] < np.inf:
            self._end(row, kind, "resolved", "recovered during the snooze")
        else:
            stays.timer[row, kind] = self._escalation(row, episode.alert.priority)
            episode.turned = self._change(row, episode, "woke", state="raised", **_UNANSWERED).seq

    def _reconsider(
        self, moment: Moment, signals: Signals, place: int, correction: Correct
    ) -> None:
        stays, row, time = self._stays, int(moment.rows[place]), correction.time.timestamp()
        for name, episode in list(stays.patients[row].episodes.items()):
            kind = KINDS.index(name)
            level, priority = signals.level[place, kind], stays.priority[row, kind]
            cited = any(episode.basis.get(value.code) == time for value in correction.values)
            tipped = level < stays.level[row, kind] and correction.time <= episode.alert.raised
            if (cited or tipped) and level < priority:
                labels = ", ".join(value.code for value in correction.values)
                note = f"it rested on a reading since corrected ({correction.reason or labels})"
                self._end(row, kind, "withdrawn", note)
                stays.quiet_until[row, kind] = -np.inf
            elif cited:
                (grounds,) = self._wording.grounds(moment, np.array([place]), kind)
                episode.basis = grounds.basis
                stays.worse_at[row, kind] = signals.severity[place, kind] + 1
                self._change(row, episode, "amended", **_facts(grounds, signals.value[place, kind]))

    def _end(self, row: int, kind: int, state: AlertState, note: str | None) -> None:
        stays = self._stays
        stays.priority[row, kind] = 0
        stays.timer[row, kind] = stays.ends[row, kind] = stays.worse_at[row, kind] = np.inf
        episode = stays.patients[row].episodes.pop(KINDS[kind])
        self._change(row, episode, state, state=state, note=note, until=None)

    def _escalation(self, row: int, priority: str) -> float:
        minutes = self._stays.patients[row].rules.escalate_minutes[priority]
        return float(self._stays.clock[row] + 60 * (minutes or np.inf))

    def _change(self, row: int, episode: Episode, change: str, **fields: Any) -> Alert:
        details = self._stays.patients[row].details
        episode.alert = replace(
            episode.alert,
            seq=episode.alert.seq + 1,
            time=to_time(self._stays.clock[row]),
            change=change,
            ward=details.ward,
            bed=details.bed,
            patient=details.patient,
            simulated=details.simulated,
            **fields,
        )
        self.changes.append(episode.alert)
        self._stays.notable[row] = True
        return episode.alert


def _facts(grounds: Grounds, value: float) -> dict[str, Any]:
    return {
        "title": grounds.title,
        "reasons": grounds.reasons,
        "model": grounds.model,
        "value": None if np.isnan(value) else round(float(value), 4),
    }


def _cells(mask: Bools) -> "zip[tuple[int, int]]":
    places, kinds = mask.nonzero()
    return zip(places.tolist(), kinds.tolist(), strict=True)
