"""What was measured: the OBR, OBX and SPM segments."""

import re
from functools import partial

from wardwatch.clinical.concepts import VITALS
from wardwatch.clinical.messages import Rejection
from wardwatch.formats.coded import (
    Dictionary,
    Meaning,
    Reported,
    add_result,
    answer_texts,
    unknown_code,
)
from wardwatch.formats.events import Event, ResultStatus, fingerprint
from wardwatch.formats.hl7.syntax import EMPTY, Segment
from wardwatch.formats.hl7.times import SenderClock

_STATUSES: dict[str, ResultStatus] = {
    **dict.fromkeys(("F", "V", "B", ""), "final"),
    **dict.fromkeys("PRS", "preliminary"),
    **dict.fromkeys("CA", "corrected"),
    **dict.fromkeys("DW", "retracted"),
    **dict.fromkeys("XN", "absent"),
}
_NO_NEWS = {"I", "O", "U"}  # pending, order detail, and final without the value being sent again
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d{1,2}$)")  # 1,234 could be either, and stays unread


class Order:
    """An OBR segment and what follows it. ADT messages have results without one."""

    def __init__(self, request: Segment = EMPTY) -> None:
        self.request = request
        self.observations: list[Segment] = []
        self.specimen = EMPTY


def add_order(
    event: Event, order: Order, sender: str, clock: SenderClock, dictionary: Dictionary
) -> None:
    if not order.observations:
        return
    request = order.request
    number = request.text(3) or request.text(2)
    taken = request.text(7) or order.specimen.text(17) or request.text(22)
    for obx in order.observations:
        codes = tuple(filter(None, obx.coded(3)[0:4:3]))
        meaning, letter = dictionary.meaning(codes), obx.text(11).upper()
        field = f"OBX[{obx.text(1)[:8]}]"
        if meaning is None:
            if obx.raw(5).strip() and not dictionary.ignores(codes):
                event.rejected.append(unknown_code(codes, field))
        elif letter in _STATUSES:
            status = _STATUSES[letter]
            # A monitor's stream is too much to remember, and a correction finds it by its time.
            streamed = meaning.code in VITALS and letter != "P"
            keyed = not streamed or status in ("corrected", "retracted")
            reported = Reported(
                meaning=meaning,
                status=status,
                texts=_texts(obx, meaning),
                units=tuple(filter(None, obx.coded(6)[:2])),
                when=partial(clock.read_or_sent, obx.text(14) or taken),
                field=field,
                key=fingerprint(sender, number, codes[0], obx.raw(4)) if keyed else None,
                scope="order" if number and letter != "R" else "time",
            )
            add_result(event, reported)
        elif letter not in _NO_NEWS:
            reason = "OBX-11 is no result status"
            event.rejected.append(
                Rejection(cause="unknown_status", reason=reason, code=meaning.code, field=field)
            )


def _texts(obx: Segment, meaning: Meaning) -> list[str]:
    kind, raw = obx.text(2).upper(), obx.raw(5)
    if kind == "NM" and raw.replace(".", "").isdigit():
        return [raw]
    parts = obx.components(5)
    if len(obx.repeats(5)) > 1:
        texts = [raw]  # several values under one time: none of them can be called the reading
    elif kind in ("CE", "CWE", "CNE", "CF"):
        texts = answer_texts(meaning, parts[0:4:3], parts[1:5:3])
    elif kind == "SN":
        comparator, *rest = parts
        texts = [comparator.removeprefix("=") + "".join(rest)]
    else:
        texts = [raw if any(parts[1:]) else parts[0]]
    return [_DECIMAL_COMMA.sub(".", text) if "," in text else text for text in texts if text]
