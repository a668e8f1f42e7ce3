"""The monitor's own messages, one JSON object to a line, as `wardwatch convert` prints them."""

import codecs
import io
import re
from array import array
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import IO, Any

import msgspec

from wardwatch.clinical.intake import read_message
from wardwatch.clinical.messages import Rejection
from wardwatch.errors import WardwatchError
from wardwatch.simulator.history import History
from wardwatch.simulator.source import Histories, Request

MAX_LINE_BYTES = 2**20
MAX_ARRAY_BYTES = 2**28
_NO_STAY = ""
_NO_ZONE = re.compile(r"[\d-]{10}[T ][\d:.]+")


class _Addressed(msgspec.Struct):
    stay: str
    time: Any = None


def read(request: Request) -> Histories:
    """Stays may be interleaved, so a first pass notes where each one's lines are."""
    if not request.path.is_file():
        raise WardwatchError(f"{request.path} must be one JSON Lines file, not a folder or a pipe")
    places = _index(request)
    stays = request.select(stay for stay in places if stay != _NO_STAY)
    unaddressed = [_NO_STAY] if _NO_STAY in places else []
    chosen = {stay: places[stay] for stay in stays + unaddressed}
    return Histories(_stays(request, chosen), len(stays))


def _index(request: Request) -> "dict[str, array[int]]":
    """For each stay, the number and the offset of each of its lines."""
    places: dict[str, array[int]] = defaultdict(lambda: array("q"))
    decode, zoned = msgspec.json.Decoder(_Addressed).decode, request.timezone is not None
    with _open(request.path) as file:
        for number, (offset, line) in enumerate(_lines(request.path, file)):
            if not line.strip():
                continue
            try:
                message = decode(line)
                zoned = zoned or not _NO_ZONE.fullmatch(str(message.time))
            except (msgspec.DecodeError, UnicodeError, RecursionError):
                message = _Addressed(_NO_STAY)
            places[message.stay].extend((number, offset))
    if set(places) == {_NO_STAY}:
        raise WardwatchError(
            f"{request.path} has no line that is a message: "
            'each must be one JSON object in UTF-8, with a "stay"'
        )
    if places and not zoned:
        raise WardwatchError(f"{request.path}: its times have no time zone. Give --timezone")
    return places


def _open(path: Path) -> IO[bytes]:
    """The file's lines. One that is a JSON array, as posted to a server, gives one per item."""
    with path.open("rb") as file:
        is_array = file.read(1024).removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"[")
    if not is_array:
        return path.open("rb")
    if path.stat().st_size > MAX_ARRAY_BYTES:
        raise WardwatchError(
            f"{path} is an array of over {MAX_ARRAY_BYTES >> 20} MB; use JSON Lines"
        )
    try:
        items = msgspec.json.decode(
            path.read_bytes().removeprefix(codecs.BOM_UTF8), type=list[msgspec.Raw]
        )
    except (msgspec.DecodeError, RecursionError) as error:
        raise WardwatchError(f"{path} is not a whole JSON array: {error}") from None
    return io.BytesIO(b"\n".join(bytes(item).replace(b"\n", b" ") for item in items))


def _lines(path: Path, file: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    offset = len(codecs.BOM_UTF8) if file.read(3) == codecs.BOM_UTF8 else 0
    file.seek(offset)
    while line := file.readline(MAX_LINE_BYTES + 1):
        if len(line) > MAX_LINE_BYTES:
            raise WardwatchError(f"{path} has a line over the limit of {MAX_LINE_BYTES >> 20} MB")
        yield offset, line
        offset += len(line)


def _stays(request: Request, places: "dict[str, array[int]]") -> Iterator[History]:
    with _open(request.path) as file:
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
