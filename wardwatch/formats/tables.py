"""Tables as people save them: any usual separator, any letter case, a title above the header."""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import polars as pl

from wardwatch.errors import WardwatchError
from wardwatch.formats.text import decode, name_key

SEPARATORS = ",;\t|"
MAX_TITLE_LINES = 50
_HEAD_BYTES = 2**18
_DECIMAL_COMMA = r"^(-?\d+),(\d+)$"


@dataclass(frozen=True)
class Header:
    line: int  # from 0
    separator: str
    names: list[str]  # as written


def find_header(lines: Iterable[str], likeness: Callable[[list[str]], float]) -> Header:
    """The first line, and its separator, that `likeness` finds most like the header."""
    readings = (
        Header(number, separator, next(csv.reader([line], delimiter=separator), []))
        for number, line in enumerate(islice(lines, MAX_TITLE_LINES + 1))
        for separator in SEPARATORS
        if separator in line
    )
    return max(readings, key=lambda header: likeness(header.names), default=Header(0, ",", []))


def read_rows(
    name: object, content: bytes, columns: Collection[str]
) -> tuple[dict[str, int], list[list[str]]]:
    """A small table that has these columns: the place of each by `name_key`, and its full rows."""
    text = decode(name, content)
    lines = text.splitlines()
    with reading(name):
        header = _header_with(name, lines, columns)
        body = lines[header.line + 1 :]
        if header.separator != "," and "," in text:
            body = [re.sub(r"(?<=\d),(?=\d)", ".", line) for line in body]
        if '"' in text:
            rows = list(csv.reader(body, delimiter=header.separator))
        else:  # quicker, which tells over 40,000 files
            rows = [line.split(header.separator) for line in body]
    if " " in text:
        rows = [[cell.strip() for cell in row] for row in rows]
    rows, width = list(filter(any, rows)), len(header.names)
    for row in rows:
        if len(row) != width and (len(row) < width or any(row[width:])):
            raise WardwatchError(f"{name} has a row of {len(row)} cells under {width} columns")
    return {name_key(column): place for place, column in enumerate(header.names)}, rows


def scan_table(path: Path, columns: Sequence[str], optional: Sequence[str] = ()) -> pl.LazyFrame:
    """These columns of a CSV, gzip or Parquet table of any size, as trimmed text or null."""
    with reading(path):
        separator = ","
        if path.suffix.lower() == ".parquet":
            table = pl.scan_parquet(path, glob=False)
            _require(path, table.collect_schema().names(), columns)
        else:
            lines = first_lines(path)
            header = _header_with(path, lines, columns)
            separator = header.separator
            table = pl.scan_csv(
                path,
                separator=separator,
                skip_lines=header.line,
                eol_char="\r" if lines[header.line].endswith("\r") else "\n",
                infer_schema=False,
                encoding="utf8-lossy",
                glob=False,
            )
        written = {name_key(name): name for name in table.collect_schema().names()}

    def cell(column: str) -> pl.Expr:
        if name_key(column) not in written:
            return pl.lit(None, pl.String)
        text = pl.col(written[name_key(column)]).cast(pl.String).str.strip_chars()
        if separator != ",":
            text = text.str.replace(_DECIMAL_COMMA, "$1.$2")
        if column.lower().endswith("id"):  # pandas turns ids into floats if one is missing
            text = text.str.strip_suffix(".0")
        return pl.when(text != "").then(text)

    return table.select(cell(column).alias(column) for column in (*columns, *optional))


def read_table(path: Path, columns: Sequence[str], optional: Sequence[str] = ()) -> pl.DataFrame:
    """As `scan_table`, at once, and without empty rows."""
    with reading(path):
        table = scan_table(path, columns, optional)
        return table.filter(pl.any_horizontal(pl.all().is_not_null())).collect()


def first_lines(path: Path) -> list[str]:
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        head = file.read(_HEAD_BYTES).decode("utf-8-sig", "replace")
    return list(islice(io.StringIO(head, newline=""), MAX_TITLE_LINES + 1))


@contextmanager
def reading(name: object) -> Iterator[None]:
    """Turns what libraries raise over a broken file into an error that names the file."""
    try:
        yield
    except (pl.exceptions.PolarsError, csv.Error, OSError, EOFError, zlib.error) as error:
        cause = (str(error).splitlines() or [""])[0][:200]
        raise WardwatchError(f"{name} cannot be read as a table: {cause}") from None


def _header_with(name: object, lines: list[str], columns: Collection[str]) -> Header:
    wanted = {name_key(column) for column in columns}

    def found(names: list[str]) -> int:
        return len(wanted.intersection(map(name_key, names)))

    header = find_header(lines[:1], found)  # nearly always enough, and data sets hold many files
    if found(header.names) < len(wanted):
        header = find_header(lines, found)
    _require(name, header.names, columns)
    return header


def _require(name: object, present: list[str], columns: Collection[str]) -> None:
    keys = [name_key(column) for column in present]
    if missing := [column for column in columns if name_key(column) not in keys]:
        raise WardwatchError(f"{name} has no column {', '.join(missing)}")
    if repeated := [column for column in columns if keys.count(name_key(column)) > 1]:
        raise WardwatchError(f"{name} has more than one column {', '.join(repeated)}")
