"""Results as people write them: `37,5`, `1 200`, `95 %`, `<5`, `120/80 (93)`."""

import re
from collections.abc import Iterable

from wardwatch.errors import WardwatchError
from wardwatch.formats.mapping import BLOOD_PRESSURE

MISSING = ["na", "n/a", "#n/a", "nan", "null", "-", "--", "–", "—", "."]
_DIGITS = r"\d+(?:[.,]\d+|[ '’]\d{3}(?!\d))*|[.,]\d+"
_RESULT = re.compile(
    rf"(?P<bound>[<>]=?|[≤≥])?\s*(?P<sign>[-+−])?(?P<digits>{_DIGITS})(?P<power>[eE][-+]?\d+)?"
    r"\s*(?P<unit>(?:[^\W\d]|[%°℃℉\[]|/[^\W\d]).*)?"
)
_PRESSURES = re.compile(r"([\d.,]+)\s*/\s*([\d.,]+)(?:\s*\(([\d.,]+)\))?\s*([a-zA-Z].*)?")
_EITHER = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")  # 1,234: a thousand and more, or one and a bit
_GROUPED = {
    ".": re.compile(r"[1-9]\d{0,2}(,\d{3})+(\.\d+)?"),
    ",": re.compile(r"[1-9]\d{0,2}(\.\d{3})+(,\d+)?"),
}
_LONGEST = 100


def decimal_mark(source: str, texts: Iterable[str], implied: str | None) -> str:
    """The mark by which to read `1,234` and `1.234`, as the table's other numbers show it."""
    seen: set[str] = set()
    doubtful = {}
    for text in texts:
        match = _RESULT.fullmatch(text[:_LONGEST])
        digits = match["digits"] if match else ""
        if marks := re.findall("[.,]", digits):
            if _EITHER.fullmatch(digits):
                doubtful[marks[0]] = text
            elif marks.count(marks[-1]) == 1:
                seen.add(marks[-1])
    if len(seen) == 1 and (implied in (None, *seen) or implied not in doubtful):
        return seen.pop()
    if not doubtful or (set(doubtful) == {implied} and seen != {","}):
        return implied or "."
    raise WardwatchError(
        f"{source}: in {doubtful.popitem()[1]!r} the mark may be decimal or may group thousands. "
        'Give decimal = "," or decimal = "." in a mapping file (--mapping)'
    )


def split(code: str, text: str | None, decimal: str) -> list[tuple[str, str | None, str | None]]:
    """The (code, plain text, unit) of each reading in a cell. What is no number stays as it is.

    >>> split("temperature", "37,5 °C", ",")
    [('temperature', '37.5', '°C')]
    """
    if text is None:
        return [
            (name, None, None) for name in (["sbp", "dbp"] if code == BLOOD_PRESSURE else [code])
        ]
    text = text[:_LONGEST]
    if code == BLOOD_PRESSURE and (pair := _PRESSURES.fullmatch(text)):
        parts = zip(("sbp", "dbp", "map"), pair.groups(), strict=False)
        return [(name, _plain(digits, decimal), pair[4]) for name, digits in parts if digits]
    match = _RESULT.fullmatch(text)
    if not match or (code.startswith("gcs") and match["unit"]):  # "10T" is no total of 10
        return [(code, "t" if code == "gcs" and match and match["unit"] in "tT" else text, None)]
    sign = "-" if match["sign"] in ("-", "−") else ""
    plain = f"{match['bound'] or ''}{sign}{_plain(match['digits'], decimal)}{match['power'] or ''}"
    return [(code, plain, match["unit"])]


def _plain(digits: str, decimal: str) -> str:
    digits = re.sub(r"[^\d.,]", "", digits)
    for mark, grouped in _GROUPED.items():
        if grouped.fullmatch(digits) and (mark == decimal or not _EITHER.fullmatch(digits)):
            return digits.replace("," if mark == "." else ".", "").replace(",", ".")
    return digits.replace(",", ".")
