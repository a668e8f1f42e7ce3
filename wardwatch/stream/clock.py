"""The time that a runtime writes on its log."""

import logging
import time
from collections.abc import Callable

STEP = 5.0  # seconds; a smaller difference is ordinary correction
LONGEST_FOLLOWED = 24 * 3600.0
_SHOWN_FOR = 600.0

logger = logging.getLogger(__name__)


class Clock:
    """The system's time, except that it never runs backwards or leaps more than a day.

    A stay's clock cannot be turned back. So after a step back this one runs at half speed until
    the system's catches up, and timers keep firing; and a wild step forward, which would make
    every later reading too old to score, is not followed.
    """

    def __init__(
        self,
        not_before: float = 0.0,
        system: Callable[[], float] = time.time,
        steady: Callable[[], float] = time.monotonic,
    ) -> None:
        self._system, self._steady = system, steady
        self._now, self._read_at = max(system(), not_before), steady()
        self._problem: str | None = None
        self._problem_until = 0.0

    def now(self) -> float:
        system, steady = self._system(), self._steady()
        elapsed, self._read_at = steady - self._read_at, steady
        ahead = system - (self._now + elapsed)
        if ahead > LONGEST_FOLLOWED:
            self._now += elapsed
            self._report("the system clock leapt over a day ahead: correct it, or restart to agree")
        else:
            self._now = max(system, self._now + elapsed / 2)
            if ahead > STEP:
                self._report("the system clock stepped forward, and was followed")
            elif ahead < -STEP:
                self._report("the system clock went back; time runs slow here until they agree")
        return self._now

    @property
    def problems(self) -> list[str]:
        return [self._problem] if self._problem and self._read_at < self._problem_until else []

    def _report(self, problem: str) -> None:
        if problem not in self.problems:
            logger.warning(problem)
        self._problem, self._problem_until = problem, self._read_at + _SHOWN_FOR
