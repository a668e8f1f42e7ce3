"""FHIR's dates and times."""

from contextlib import suppress
from datetime import datetime, timezone, tzinfo

from wardwatch.clinical.concepts import UnusableValue
from wardwatch.clinical.intake import EARLIEST, LATEST
from wardwatch.formats.events import NO_ZONE


def read_time(text: str, zone: tzinfo | None) -> datetime | None:
    """A bare date is the start of that day in the sender's zone."""
    if not text:
        return None
    try:
        time = datetime.fromisoformat(text.strip())
    except ValueError:
        time = None
    if time is None or not EARLIEST.year < time.year < LATEST.year:
        raise UnusableValue("bad_time", "time", "expected a time such as 2027-01-02T08:30:00+01:00")
    if time.tzinfo is not None:
        return time
    offset = time.replace(tzinfo=zone).utcoffset()
    if offset is None:
        reason = "the time has no offset, and the sender's timezone is not configured"
        raise UnusableValue(NO_ZONE, "time", reason)
    return time.replace(tzinfo=timezone(offset))


def read_if_possible(text: str, zone: tzinfo | None) -> datetime | None:
    with suppress(UnusableValue):
        return read_time(text, zone)
    return None
