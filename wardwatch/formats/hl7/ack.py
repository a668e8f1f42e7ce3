"""Acknowledgements, in original and enhanced mode."""

import secrets
from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from wardwatch.clinical.messages import Rejection
from wardwatch.formats.events import HARMLESS
from wardwatch.formats.hl7.syntax import EMPTY, Segment

Outcome = Literal["A", "E", "R"]  # accepted; an error in the content; rejected for another reason
MAX_ERRORS = 10  # ERR segments in one acknowledgement

_INTERNAL = ("207", "Application internal error")
_MISSING = ("101", "Required field missing")
_DATA_TYPE = ("102", "Data type error")
_TABLE = ("103", "Table value not found")
_CONDITIONS = {  # HL7 table 0357
    "malformed": ("100", "Segment sequence error"),
    **dict.fromkeys(("no_patient", "no_time", "no_time_zone"), _MISSING),
    **dict.fromkeys(("bad_time", "not_a_number", "impossible_value"), _DATA_TYPE),
    **dict.fromkeys(("impossible_time", "future_time"), _DATA_TYPE),
    **dict.fromkeys(("unknown_unit", "unknown_status"), _TABLE),
    "unsupported_type": ("200", "Unsupported message type"),
    "unsupported_event": ("201", "Unsupported event code"),
    "unsupported_processing": ("202", "Unsupported processing id"),
    "unsupported_version": ("203", "Unsupported version id"),
    **dict.fromkeys(("unknown_visit", "unknown_result"), ("204", "Unknown key identifier")),
}


def acknowledge(
    header: Segment, outcome: Outcome, problems: Sequence[Rejection], now: datetime
) -> list[bytes]:
    """The answers that the message's header asks for: one in original mode, else up to two."""
    on_commit, on_use = header.text(15).upper(), header.text(16).upper()
    if not on_commit and not on_use:
        levels = ["A"]
    else:
        wanted = ("AL", "SU" if outcome == "A" else "ER")
        levels = ["C"] if on_commit in wanted else []
        # What could not be committed never reaches the application.
        if on_use in wanted and (outcome == "A" or not levels):
            levels.append("A")
    faults = [problem for problem in problems if problem.cause not in HARMLESS][:MAX_ERRORS]
    return [_encode(header, level + outcome, faults, now) for level in levels]


def _encode(header: Segment, code: str, faults: list[Rejection], now: datetime) -> bytes:
    marks = EMPTY.marks

    def echo(field: int) -> str:
        raw = header.raw(field)
        return raw if raw.isalnum() else "^".join(map(marks.escaped, header.components(field)))

    accepted = code.endswith("A")
    notes = [marks.escaped(f"{f.field}: {f.reason}" if f.field else f.reason) for f in faults]
    routing = f"{echo(5) or 'WARDWATCH'}|{echo(6)}|{echo(3)}|{echo(4)}"
    kind = f"ACK^{marks.escaped(header.text(9, 2))}^ACK"
    ending = f"{secrets.token_hex(10)}|{echo(11) or 'P'}|{echo(12) or '2.5.1'}"
    segments = [
        f"MSH|^~\\&|{routing}|{now:%Y%m%d%H%M%S%z}||{kind}|{ending}",
        f"MSA|{code}|{echo(10)}" + ("" if accepted or not notes else f"|{notes[0]}"),
    ]
    for fault, note in zip(faults, notes, strict=True):
        number, name = _CONDITIONS.get(fault.cause, _INTERNAL)
        segments.append(f"ERR|||{number}^{name}^HL70357|{'W' if accepted else 'E'}||||{note}")
    if not all(segment.isascii() for segment in segments):
        segments[0] += "||||||UNICODE UTF-8"
    return "\r".join([*segments, ""]).encode()
