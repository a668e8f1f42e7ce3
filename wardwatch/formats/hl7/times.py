"""HL7 timestamps. One without an offset is the sender's local time, and never silently UTC."""

import re
from contextlib import suppress
from datetime import datetime, timedelta, timezone, tzinfo
from functools import lru_cache

from wardwatch.clinical.concepts import UnusableValue
from wardwatch.clinical.intake import EARLIEST, LATEST
from wardwatch.formats.events import NO_ZONE

_SKEW = timedelta(minutes=5)
_STAMP = re.compile(
    r"(\d{4})(\d\d)(\d\d)(?:(\d\d)(?:(\d\d)(?:(\d\d)(?:\.(\d{1,9}))?)?)?)?"
    r"(?:([-+])(\d\d):?([0-5]\d)|(Z))?",
    re.ASCII,
)


@lru_cache(maxsize=256)
def _written(stamp: str) -> datetime:
    """The time as written, so without a zone unless it has an offset."""
    match = _STAMP.fullmatch(stamp)
    if match is not None and EARLIEST.year < int(match[1]) < LATEST.year:
        *parts, fraction, sign, hours, minutes, zulu = match.groups("")
        year, month, day, hour, minute, second = (int(part or 0) for part in parts)
        offset = timedelta(hours=int(hours or 0), minutes=int(minutes or 0))
        microsecond = int(fraction.ljust(6, "0")[:6])
        with suppress(ValueError):
            zone = timezone(-offset if sign == "-" else offset) if sign or zulu else None
            return datetime(year, month, day, hour, minute, second, microsecond, zone)
    raise UnusableValue("bad_time", "time", "expected a time such as 20270102083000+0100")


class SenderClock:
    """Reads the times in one message.

    `near` is about when the message was sent. It settles the hour that autumn repeats.
    """

    def __init__(self, sent: str, zone: tzinfo | None, near: datetime | None) -> None:
        self._zone = zone
        self._stamp = sent
        self.sent: datetime | None = None
        try:
            written = _written(sent)
        except UnusableValue:
            return
        if written.tzinfo is not None:
            self.sent = written
            # The named zone knows when its offset changes, unless it is not this sender's.
            if zone is None or written.astimezone(zone).utcoffset() != written.utcoffset():
                self._zone = written.tzinfo
        elif zone is not None:
            first, second = _both_readings(written, zone)
            self.sent = second if near and abs(second - near) < abs(first - near) else first

    def read(self, stamp: str) -> datetime | None:
        if not stamp:
            return None
        written = _written(stamp)
        if written.tzinfo is not None:
            return written
        if self._zone is None:
            reason = "the time has no offset, and the sender's timezone is not configured"
            raise UnusableValue(NO_ZONE, "time", reason)
        first, second = _both_readings(written, self._zone)
        return second if self.sent and first < second <= self.sent + _SKEW else first

    def read_or_sent(self, stamp: str) -> datetime | None:
        return self.read(stamp) if stamp else self.sent or self.read(self._stamp)


def _both_readings(local: datetime, zone: tzinfo) -> tuple[datetime, datetime]:
    """With fixed offsets, since Python compares times in one zone by their wall clock."""
    first, second = (local.replace(tzinfo=zone, fold=fold).utcoffset() for fold in (0, 1))
    return (
        local.replace(tzinfo=timezone(first or timedelta())),
        local.replace(tzinfo=timezone(second or timedelta())),
    )
