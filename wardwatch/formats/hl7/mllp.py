"""MLLP: a message between byte 0x0B and bytes 0x1C 0x0D, on a long-lived connection."""

from wardwatch.formats.hl7.syntax import MAX_BYTES

START, END = b"\x0b", b"\x1c"


def frame(message: bytes) -> bytes:
    return START + message + END + b"\r"


class Deframer:
    """Finds messages in a stream of bytes, however it was cut into reads.

    A message over `limit` comes out cut to one byte more, so it can be refused by its header.
    """

    def __init__(self, limit: int = MAX_BYTES) -> None:
        self._limit = limit
        self._message: bytearray | None = None  # None between frames
        self.stray = 0  # bytes in no complete frame, other than line ends

    @property
    def pending(self) -> int:
        return len(self._message or b"")

    def feed(self, data: bytes) -> list[bytes]:
        messages = []
        pieces = data.split(END)
        for ends_left, piece in zip(range(len(pieces) - 1, -1, -1), pieces, strict=True):
            before, start, after = piece.rpartition(START)
            if start:
                self.stray += self.pending + len(before.strip())
                self._message = bytearray()
            if self._message is None:
                self.stray += len(after.strip())
                continue
            self._message += after[: self._limit + 1 - len(self._message)]
            if ends_left:
                messages.append(bytes(self._message))
                self._message = None
        return messages
