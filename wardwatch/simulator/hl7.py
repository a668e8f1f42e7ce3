"""Files of HL7 v2 messages: one or many to a file, bare, in batches or as captured from MLLP."""

import re
from collections.abc import Iterator
from datetime import tzinfo
from pathlib import Path

from wardwatch.errors import WardwatchError
from wardwatch.formats.coded import Dialect, Dictionary
from wardwatch.formats.events import Refused
from wardwatch.formats.hl7.reader import read_events
from wardwatch.formats.hl7.syntax import parse
from wardwatch.formats.mapping import Mapping
from wardwatch.simulator.feed import Recording, files, lines
from wardwatch.simulator.history import History

SUFFIXES = (".hl7", ".hl7v2")
_BATCH_SEGMENTS = (b"FHS", b"BHS", b"BTS", b"FTS")
_HEADER = re.compile(rb"MSH[^\w\s]")


def read(
    path: Path, timezone: tzinfo | None = None, mapping: Mapping | None = None
) -> Iterator[History]:
    dialect, recording = Dialect(timezone, dictionary=Dictionary(mapping)), Recording()
    previous = None
    for file in files(path, SUFFIXES):
        index = -1
        for index, message in enumerate(_messages(file)):
            try:
                events = read_events(parse(message), dialect, previous)
            except Refused as refused:
                recording.set_aside(refused.rejection, file, index)
                continue
            for event in events:
                previous = event.known or previous
                recording.add(event, file, index)
        if index < 0:
            raise WardwatchError(
                f"{file} holds no HL7 v2 message: no line begins with MSH| in ASCII or UTF-8"
            )
    yield from recording.histories()


def _messages(file: Path) -> Iterator[bytes]:
    segments: list[bytes] = []
    for line in lines(file):
        if _HEADER.match(line):
            if segments:
                yield b"\r".join(segments)
            segments = [line]
        elif segments and not line.startswith(_BATCH_SEGMENTS):
            segments.append(line)
    if segments:
        yield b"\r".join(segments)
