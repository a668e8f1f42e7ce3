"""FHIR R4 files: NDJSON as a bulk export gives it, or one JSON resource or bundle to a file."""

from collections.abc import Iterator
from datetime import tzinfo
from pathlib import Path

import msgspec

from wardwatch.errors import WardwatchError
from wardwatch.formats.coded import Dialect, Dictionary
from wardwatch.formats.events import Event, Refused
from wardwatch.formats.fhir.documents import Document
from wardwatch.formats.fhir.reader import in_order, read_events
from wardwatch.formats.mapping import Mapping
from wardwatch.simulator.feed import Recording, files, lines
from wardwatch.simulator.history import History

SUFFIXES = (".ndjson", ".json")


def read(
    path: Path, timezone: tzinfo | None = None, mapping: Mapping | None = None
) -> Iterator[History]:
    dialect, recording = Dialect(timezone, dictionary=Dictionary(mapping)), Recording()
    found: list[tuple[tuple[Path, int], Event]] = []
    for file in files(path, SUFFIXES):
        failures: list[Refused] = []
        index = -1
        for index, body in enumerate(_bodies(file)):
            try:
                document = Document(body)
            except Refused as refused:
                recording.set_aside(refused.rejection, file, index)
                failures.append(refused)
                continue
            found += [((file, index), event) for _, event in read_events(document, dialect)]
            for item in document.items:
                if item.refused is not None:
                    recording.set_aside(item.refused.rejection, file, index)
        if len(failures) == index + 1 and file == path:
            raise WardwatchError(f"{file}: {failures[0] if failures else 'the file is empty'}")
    for (file, index), event in in_order(found):
        recording.add(event, file, index)
    yield from recording.histories()


def _bodies(file: Path) -> Iterator[bytes]:
    """A file is one resource to a line unless its first line leaves a value open."""
    rest = lines(file)
    first = next(rest, b"")
    named = file.suffix.lower() == ".ndjson" and first not in (b"", b"{")
    if (named or first.endswith(b"}")) and not first.startswith(b"["):
        yield first
        yield from rest
        return
    whole = b"\n".join([first, *rest])
    if whole.startswith(b"["):
        try:
            yield from map(bytes, msgspec.json.decode(whole, type=list[msgspec.Raw]))
        except (msgspec.DecodeError, RecursionError) as error:
            raise WardwatchError(f"{file}: not JSON: {error}") from None
    elif whole:
        yield whole
