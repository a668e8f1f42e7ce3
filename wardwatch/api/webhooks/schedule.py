"""Which delivery to try next. Decisions take `now`, and nothing here waits or does I/O."""

import heapq
import random
from bisect import insort

from wardwatch.api.webhooks.caller import Attempt
from wardwatch.api.webhooks.outbox import Delivery
from wardwatch.api.webhooks.settings import PRIORITIES

RETRY_SECONDS = (0.5, 1, 2, 4, 8, 15, 30, 60)  # the last is repeated until the delivery expires
PROBE_SECONDS = 0.5  # between retries of any kind, while the endpoint is down
_FIRST_TRY = 0.0  # due times at or below this sort ahead of every retry


class Schedule:
    """One line for each alert. Only the head of a line is tried, so its changes arrive in order."""

    def __init__(self) -> None:
        self._lines: dict[str, list[Delivery]] = {}
        self._due: list[tuple[float, float, str]] = []  # of the lines that are not being tried
        self._trying: set[str] = set()
        self._cut_off: set[str] = set()  # lines whose last attempt met an outage
        self._paused_until = self._next_probe = 0.0
        self.size = 0
        self.failing_since: float | None = None

    def add(self, delivery: Delivery) -> None:
        name = delivery.alert.id
        line = self._lines.setdefault(name, [])
        if all(other.id != delivery.id for other in line):
            insort(line, delivery, key=lambda each: each.alert.seq)
            self.size += 1
            if len(line) == 1:
                self._start(name)

    def next_time(self) -> float | None:
        if not self._due:
            return None
        due = self._due[0][0]
        return max(due, self._paused_until, self._next_probe if due > _FIRST_TRY else 0)

    def take(self, now: float) -> Delivery | None:
        """The next delivery that is due. Pass it to `record` afterwards."""
        if (due := self.next_time()) is None or due > now:
            return None
        _, _, name = heapq.heappop(self._due)
        self._trying.add(name)
        if self._next_probe:
            self._next_probe = now + PROBE_SECONDS
        return self._lines[name][0]

    def record(self, delivery: Delivery, attempt: Attempt, now: float) -> None:
        name = delivery.alert.id
        self._trying.remove(name)
        self._cut_off.discard(name)
        delivery.attempts += 1
        if attempt.succeeded:
            self._lines[name].remove(delivery)
            self.size -= 1
            self._start(name)
            self._recover(now)
            return
        delivery.error = str(attempt)
        self.failing_since = self.failing_since or now
        delay = RETRY_SECONDS[min(delivery.attempts, len(RETRY_SECONDS)) - 1]
        due = now + max(delay * random.uniform(0.8, 1.2), attempt.retry_after or 0)
        heapq.heappush(self._due, (due, delivery.expires, name))
        if attempt.outage:
            self._cut_off.add(name)
            self._next_probe = now + PROBE_SECONDS
            pause = attempt.retry_after or (delay if attempt.status == 429 else 0)
            self._paused_until = max(self._paused_until, now + pause)

    def expire(self, now: float) -> list[Delivery]:
        expired: list[Delivery] = []
        for name, line in self._lines.items():
            if name not in self._trying and any(each.expires <= now for each in line):
                expired += [each for each in line if each.expires <= now]
                line[:] = [each for each in line if each.expires > now]
        if expired:
            self.size -= len(expired)
            self._lines = {name: line for name, line in self._lines.items() if line}
            self._due = sorted(entry for entry in self._due if entry[2] in self._lines)
            self._cut_off &= self._lines.keys()
        return expired

    def hurry(self) -> None:
        """Someone says that the endpoint has been mended."""
        self._paused_until = self._next_probe = 0.0
        self._due = sorted((min(due, 1.0), expires, name) for due, expires, name in self._due)

    def _start(self, name: str) -> None:
        if line := self._lines[name]:
            urgency = PRIORITIES.index(line[0].alert.priority)
            heapq.heappush(self._due, (_FIRST_TRY - urgency, line[0].expires, name))
        else:
            del self._lines[name]

    def _recover(self, now: float) -> None:
        """The endpoint answers again, so what its outage held up need wait no longer."""
        self.failing_since, self._next_probe = None, 0.0
        if self._cut_off:
            self._due = sorted(
                (min(due, now) if name in self._cut_off else due, expires, name)
                for due, expires, name in self._due
            )
            self._cut_off.clear()
