"""The monitor's own messages, one JSON object to a line, as `wardwatch convert` prints them."""

import codecs
from array import array
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import IO

import msgspec

from wardwatch.clinical.intake import read_message
from wardwatch.clinical.messages import Rejection
from wardwatch.errors import WardwatchError
from wardwatch.simulator.history import History
from wardwatch.simulator.source import Histories, Request

MAX_LINE_BYTES = 2**20
_NO_STAY = ""


class _Addressed(msgspec.Struct):
    stay: str


def read(request: Request) -> Histories:
    """Stays may be interleaved, so a first pass notes where each one's lines are."""
    if request.path.is_dir():
        raise WardwatchError(f"{request.path} is a folder; name one JSON Lines file")
    places: dict[str, array[int]] = defaultdict(lambda: array("q"))
    decode = msgspec.json.Decoder(_Addressed).decode
    with request.path.open("rb") as file:
        for number, (offset, line) in enumerate(_lines(request.path, file)):
            if line.strip():
                try:
                    stay = decode(line).stay
                except (msgspec.DecodeError, UnicodeError, RecursionError):
                    stay = _NO_STAY
                places[stay].extend((number, offset))
    stays = request.select(stay for stay in places if stay != _NO_STAY)
    if places and set(places) == {_NO_STAY}:
        raise WardwatchError(
            f"{request.path} has no line that is a message: "
            'each must be one JSON object in UTF-8, with a "stay"'
        )
    unaddressed = [_NO_STAY] if _NO_STAY in places else []
    chosen = {stay: places[stay] for stay in stays + unaddressed}
    return Histories(_stays(request, chosen), len(stays))


def _lines(path: Path, file: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    offset = len(codecs.BOM_UTF8) if file.read(3) == codecs.BOM_UTF8 else 0
    file.seek(offset)
    while line := file.readline(MAX_LINE_BYTES + 1):
        if len(line) > MAX_LINE_BYTES:
            raise WardwatchError(f"{path} has a line over the limit of {MAX_LINE_BYTES >> 20} MB")
        yield offset, line
        offset += len(line)


def _stays(request: Request, places: "dict[str, array[int]]") -> Iterator[History]:
    with request.path.open("rb") as file:
        for stay, lines in places.items():
            history = History(stay, [])
            for number, offset in zip(lines[::2], lines[1::2], strict=True):
                file.seek(offset)
                message = read_message(
                    _localised(file.readline(), request), history.rejected, number
                )
                if message is not None and message.stay is None:
                    reason = "a tick in a file must name its stay"
                    history.rejected.append(
                        Rejection(cause="malformed", reason=reason, index=number)
                    )
                elif message is not None:
                    history.messages.append(message)
            yield history


def _localised(line: bytes, request: Request) -> bytes:
    """The line with the given zone on times that have none, and concepts for local codes."""
    if request.timezone is None and not request.mapping.codes:
        return line
    try:
        fields = msgspec.json.decode(line, type=dict)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return line
    for name in ("time", "known", "hospital_admitted"):
        with suppress(msgspec.ValidationError):
            time = msgspec.convert(fields.get(name), datetime)
            fields[name] = time if time.tzinfo else time.replace(tzinfo=request.timezone)
    for value in fields["values"] if isinstance(fields.get("values"), list) else ():
        if isinstance(value, dict) and isinstance(value.get("code"), str):
            value["code"], value["unit"] = request.mapping.resolve(value["code"], value.get("unit"))
    return msgspec.json.encode(fields)
