"""The pipe-and-hat encoding. A field is taken apart only when someone asks for it."""

import re
from functools import lru_cache

from wardwatch.formats.events import Refused

MAX_BYTES = 16 * 2**20  # in one message; a report may carry its own PDF
MAX_SEGMENTS = 10_000
NULL = '""'  # asks the receiver to clear the field

_CHARACTER_SETS = {
    **{f"8859/{part}".encode(): f"iso8859-{part}" for part in (*range(1, 10), 15)},
    b"GB 18030-2000": "gb18030",
    b"KS X 1001": "euc-kr",
    b"BIG-5": "big5",
}
_HEADER = re.compile(rb"MSH([!-/:-@\[-`{-~])([!-/:-@\[-`{-~]{2,5}?)\1[^\r\n]{0,8192}")


class Delimiters:
    def __init__(self, field: str, others: str) -> None:
        declared = "".join(dict.fromkeys(others))  # `^~\\&` is a common slip for `^~\&`
        self.field = field
        # One that is not declared is not in use, and no segment holds a line break.
        self.component, self.repeat, self.escape, self.sub = list(declared.ljust(4, "\r")[:4])
        marks = (field, self.component, self.repeat, self.escape, self.sub)
        self._marks = dict(zip("FSRET", marks, strict=True))
        self._escapes = dict.fromkeys(range(32), " ") | {
            ord(mark): self.escape + name + self.escape for name, mark in self._marks.items()
        }
        escape = re.escape(self.escape)
        self._sequence = re.compile(f"{escape}([FSRETHN]|X(?:[0-9A-Fa-f]{{2}}){{1,64}}){escape}")

    def text(self, raw: str) -> str:
        if self.escape in raw:
            raw = self._sequence.sub(self._unescape, raw)
        return "" if raw == NULL else raw.strip()

    def escaped(self, text: str) -> str:
        return text.translate(self._escapes)

    def components(self, raw: str) -> list[str]:
        """The text of each component, without its later subcomponents."""
        parts = raw.split(self.component)
        if self.sub in raw or self.escape in raw or NULL in raw:
            return [self.text(part.partition(self.sub)[0]) for part in parts]
        return [part.strip() for part in parts] if " " in raw else parts

    def _unescape(self, match: re.Match[str]) -> str:
        name = match[1]
        if name[0] == "X":
            return bytes.fromhex(name[1:]).decode(errors="replace")
        return self._marks.get(name, "")  # the other two switch highlighting on and off


class Segment:
    __slots__ = ("fields", "marks", "name")

    def __init__(self, line: str, marks: Delimiters) -> None:
        self.fields = line.split(marks.field)
        self.marks = marks
        self.name = self.fields[0]
        if self.name == "MSH":
            self.fields.insert(1, marks.field)  # MSH-1 is the separator itself

    def raw(self, field: int) -> str:
        return self.fields[field] if field < len(self.fields) else ""

    def repeats(self, field: int) -> list[str]:
        return [raw for raw in self.raw(field).split(self.marks.repeat) if raw]

    def components(self, field: int) -> list[str]:
        """Those of the field's first repeat."""
        return self.marks.components(self.raw(field).partition(self.marks.repeat)[0])

    def coded(self, field: int) -> tuple[str, ...]:
        """The components of a field that says the same in message after message."""
        return _coded(self.marks, self.raw(field)[:1000])

    def text(self, field: int, component: int = 1) -> str:
        raw = self.fields[field] if field < len(self.fields) else ""
        if not raw or raw.isalnum():
            return raw if component == 1 else ""
        parts = self.components(field)
        return parts[component - 1] if component <= len(parts) else ""


@lru_cache(maxsize=4096)
def _coded(marks: Delimiters, raw: str) -> tuple[str, ...]:
    return tuple(marks.components(raw.partition(marks.repeat)[0]))


_delimiters = lru_cache(maxsize=16)(Delimiters)
EMPTY = Segment("", _delimiters("|", "^~\\&"))


def parse_header(message: bytes) -> Segment:
    """The MSH segment alone: enough to answer a message whose body cannot be read."""
    match = _HEADER.match(message)
    if match is None:
        raise Refused("malformed", "the message does not begin with an MSH segment", "MSH")
    marks = _delimiters(match[1].decode(), match[2].decode())
    return Segment(match[0].decode(character_set(match[0]), errors="replace"), marks)


def character_set(message: bytes) -> str:
    """The codec that MSH-18 names. ASCII, the standard's default, is a part of UTF-8."""
    named = message.split(message[3:4], 18)[17:18]
    return _CHARACTER_SETS.get(named[0].strip(), "utf-8") if named else "utf-8"


def parse(message: bytes) -> list[Segment]:
    """The segments, MSH first. They may end in CR, LF or both."""
    header = parse_header(message)
    if len(message) > MAX_BYTES:
        raise Refused("too_large", f"a message may hold at most {MAX_BYTES // 2**20} MiB")
    text = message.decode(character_set(message[:8192].splitlines()[0]), errors="replace")
    lines = text.replace("\r\n", "\r").replace("\n", "\r").split("\r", MAX_SEGMENTS + 1)
    if len(lines) > MAX_SEGMENTS + 1:
        raise Refused("too_large", f"a message may hold at most {MAX_SEGMENTS:,} segments")
    return [header, *(Segment(line.lstrip(), header.marks) for line in lines[1:] if line)]
