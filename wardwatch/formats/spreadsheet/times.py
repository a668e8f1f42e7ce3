"""Dates and times as people write them. What could mean two things is asked for, not guessed."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from typing import get_args

import polars as pl

from wardwatch.errors import WardwatchError
from wardwatch.formats.mapping import DateOrder

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_CLOCK = re.compile(
    r"(?:t|\s+|,\s*)(?P<h>\d{1,2}):(?P<m>\d\d)(?::(?P<s>\d\d(?:[.,]\d+)?))?"
    r"\s*(?:(?P<half>[ap])\.?m\.?)?\s*(?P<utc>z|utc|gmt)?"
    r"(?:(?P<sign>[+-])(?P<zh>\d\d):?(?P<zm>\d\d)?)?$"
)
_COMPACT = re.compile(
    r"^((?:19|2[012])\d\d)(\d\d)(\d\d)(?:[t ]?(\d\d):?(\d\d):?(\d\d)?)?(?=$|[+z-])"
)
_PAST_THE_HOUR = r"([ Tt,][0-9]{1,2}):([0-5][0-9])(?::([0-5][0-9](?:[.,][0-9]+)?))?"
_NOISE = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b")
_EXCEL_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
_LONGEST = 60


class UnusableTime(ValueError):
    def __init__(self, cause: str, reason: str) -> None:
        super().__init__(reason)
        self.cause = cause


@dataclass(frozen=True, slots=True)
class Written:
    """What a cell says by itself."""

    day: str
    dates: dict[DateOrder, date]  # under each order that makes it a date
    clock: timedelta | None
    zone: tzinfo | None


def split_hour(text: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    """The text with its minutes at 0, and the time past that hour.

    A table has far fewer hours than times, and only the hours need parsing one by one.
    """
    minutes, seconds = (
        text.str.extract(_PAST_THE_HOUR, group).str.replace(",", ".").cast(pl.Float64).fill_null(0)
        for group in (2, 3)
    )
    past = pl.duration(microseconds=((minutes * 60 + seconds) * 1e6).round().cast(pl.Int64))
    return text.str.replace(_PAST_THE_HOUR, "${1}:00"), past


def distinct_hours(column: pl.Series) -> dict[str, Written | None]:
    hours = pl.select(split_hour(pl.lit(column))[0]).to_series()
    return {text: parse(text) for text in hours.drop_nulls().unique(maintain_order=True)}


def parse(text: str) -> Written | None:
    """
    >>> parse("13.01.2027 8:05 pm").dates
    {'dmy': datetime.date(2027, 1, 13)}
    """
    if len(text) > _LONGEST:
        return None
    text = _COMPACT.sub(_spelt_out, _machine_time(text).lower())
    clock = zone = None
    if match := _CLOCK.search(text):
        text, hour, minute = text[: match.start()], int(match["h"]), int(match["m"])
        second = float((match["s"] or "0").replace(",", "."))
        if match["half"] and hour <= 12:
            hour = hour % 12 + 12 * (match["half"] == "p")
        clock = timedelta(hours=hour, minutes=minute, seconds=second)
        offset = timedelta(hours=int(match["zh"] or 0), minutes=int(match["zm"] or 0))
        if minute > 59 or second > 60 or clock > timedelta(days=1) or offset > timedelta(hours=14):
            return None
        if match["utc"] or match["sign"]:
            zone = timezone(-offset if match["sign"] == "-" else offset)
    dates = _dates(re.findall(r"[a-z]+|\d+", _NOISE.sub("", text)))
    return Written(text, dates, clock, zone) if dates else None


def date_order(source: str, cells: Iterable[Written]) -> DateOrder:
    """The one order in which every date can be read."""
    possible: list[DateOrder] = list(get_args(DateOrder))
    doubtful: dict[frozenset[tuple[DateOrder, date]], str] = {}
    fix = "Give --date-order dmy, mdy or ymd, or date_order in the mapping file"
    for written in cells:
        text = written.day
        possible = [order for order in possible if order in written.dates]
        if not possible:
            raise WardwatchError(f"{source} has dates in two orders, such as {text!r}. {fix}")
        doubtful.setdefault(frozenset(written.dates.items()), text)
    for readings, text in doubtful.items():
        if len(days := sorted({day for order, day in readings if order in possible})) > 1:
            either = " or ".join(f"{day.day} {day:%B %Y}" for day in days)
            raise WardwatchError(
                f"{source}: the date order is unclear: {text!r} is {either}. {fix}"
            )
    return possible[0]


def moment(written: Written | None, order: DateOrder, zone: tzinfo) -> datetime:
    if written is None or order not in written.dates:
        raise UnusableTime("malformed_time", "is not a date and time")
    local = datetime.combine(written.dates[order], time(), written.zone or zone)
    local += written.clock or timedelta()
    if written.clock is not None and local.utcoffset() != local.replace(fold=1).utcoffset():
        raise UnusableTime(
            "ambiguous_time", "is in an hour that the clocks repeat or skip; add its UTC offset"
        )
    return local.astimezone(UTC)


def _dates(parts: list[str]) -> dict[DateOrder, date]:
    if len(parts) != 3:
        return {}
    # A month's name, or a year in front, leaves one reading, which serves under every order.
    shown = None
    if parts[0].isalpha() or parts[1].isalpha() or len(parts[0]) == 4:
        shown = "mdy" if parts[0].isalpha() else "ymd" if len(parts[0]) == 4 else "dmy"
    dates = {}
    for order in get_args(DateOrder):
        day, month, year = (parts[(shown or order).index(part)] for part in "dmy")
        with suppress(ValueError, OverflowError):
            number = _MONTHS.index(month[:3]) + 1 if month.isalpha() else int(month)
            century = 0 if len(year) != 2 else 2000 if int(year) < 70 else 1900
            if 1880 <= century + int(year) <= 2250:
                dates[order] = date(century + int(year), number, int(day))
    return dates


def _machine_time(text: str) -> str:
    """Excel's count of days, and Unix seconds, written out."""
    if re.fullmatch(r"[3-6]\d{4}([.,]\d+)?", text):
        seconds = round(float(text.replace(",", ".")) * 86400)
        return f"{_EXCEL_EPOCH + timedelta(seconds=seconds):%Y-%m-%d %H:%M:%S}"
    if day := re.fullmatch(r"([3-6]\d{4})( .+)", text):
        return f"{_EXCEL_EPOCH + timedelta(days=int(day[1])):%Y-%m-%d}{day[2]}"
    if re.fullmatch(r"1[0-8]\d{8}", text):
        return datetime.fromtimestamp(int(text), UTC).isoformat()
    return text


def _spelt_out(compact: re.Match[str]) -> str:
    year, month, day, hour, minute, second = compact.groups()
    return f"{year}-{month}-{day}" + (f" {hour}:{minute}:{second or '00'}" if hour else "")
