from datetime import UTC, datetime

import hl7
import hl7apy.parser
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.hl7 import adt, message
from wardwatch.clinical.messages import Rejection
from wardwatch.formats.events import Refused
from wardwatch.formats.hl7.ack import acknowledge
from wardwatch.formats.hl7.mllp import Deframer, frame
from wardwatch.formats.hl7.syntax import EMPTY, MAX_BYTES, MAX_SEGMENTS, parse, parse_header

NOW = datetime(2027, 1, 2, 8, tzinfo=UTC)
texts = st.text('ab é|^~\\&.FX0"', max_size=12).map(lambda text: f"<{text}>")


@given(st.lists(st.lists(texts, min_size=1, max_size=4), min_size=1, max_size=4))
def test_reads_what_another_library_escaped(fields):
    escape = hl7.parse(message("ADT^A01")).escape
    line = "|".join("^".join(escape(t, app_map={"é": "XC3A9"}) for t in f) for f in fields)
    segment = parse(message("ADT^A01", f"ZZZ|{line}").encode())[1]
    assert [segment.components(n + 1) for n in range(len(fields))] == fields


@given(texts)
def test_escaping_is_undone_by_reading(text):
    assert EMPTY.marks.text(EMPTY.marks.escaped(text)) == text


@pytest.mark.parametrize("ending", ["\r", "\n", "\r\n", "\r\n\r\n"])
def test_delimiters_come_from_the_header_and_any_line_end_will_do(ending):
    header, pid = parse(f"MSH#*!?@#APP######ADT*A01#7{ending}PID###1*a@x!2##A?F?B{ending}".encode())
    assert (header.text(3), header.text(9, 2), header.text(10)) == ("APP", "A01", "7")
    assert (pid.components(3), pid.repeats(3)[1], pid.text(5)) == (["1", "a"], "2", "A#B")


@pytest.mark.parametrize(("named", "codec"), [("8859/1", "latin-1"), ("UNICODE UTF-8", "utf-8")])
def test_the_header_names_the_character_set(named, codec):
    text = message("ADT^A01", "PID|||1||Müller", modes=f"|||{named}")
    assert parse(text.encode(codec))[1].text(5) == "Müller"


@pytest.mark.parametrize("raw", [b"", b"MSH", b"MSH|", b"PID|1", b"MSHabcd", b"{}", b"\xff\xfe"])
def test_what_has_no_header_is_refused(raw):
    with pytest.raises(Refused, match="does not begin with an MSH"):
        parse(raw)


def test_limits_are_named():
    with pytest.raises(Refused, match="10,000 segments"):
        parse(message("ORU^R01", *["NTE|1"] * (MAX_SEGMENTS + 1)).encode())
    with pytest.raises(Refused, match="16 MiB"):
        parse(message("ORU^R01", "x" * MAX_BYTES).encode())


@given(st.lists(st.binary().map(lambda b: b.translate(None, b"\x0b\x1c"))), st.data())
def test_frames_survive_any_cutting(messages, data):
    stream = b"".join(map(frame, messages))
    cuts = sorted(data.draw(st.lists(st.integers(0, len(stream)), max_size=8)))
    deframer = Deframer()
    reads = [stream[a:b] for a, b in zip([0, *cuts], [*cuts, len(stream)], strict=True)]
    assert [found for read in reads for found in deframer.feed(read)] == messages
    assert deframer.stray == deframer.pending == 0


def test_noise_and_broken_frames_are_counted_and_a_long_one_is_cut():
    deframer = Deframer(limit=5)
    found = deframer.feed(b"noise\x0bbro" + frame(b"whole") + frame(b"x" * 100) + frame(b"next"))
    assert (found, deframer.stray) == ([b"whole", b"xxxxxx", b"next"], 9)


def test_an_acknowledgement_is_valid_and_swaps_sender_and_receiver():
    header = parse_header(adt("A01", "1", control="a\\F\\b").encode())
    fault = Rejection(cause="bad_time", reason="not | a ^ time", field="PV1-44")
    (raw,) = acknowledge(header, "E", [fault], NOW)
    ack = hl7apy.parser.parse_message(raw.decode())
    ack.validate()
    assert (ack.msh.msh_3.value, ack.msh.msh_5.value) == ("WW", "LAB")
    assert (ack.msa.msa_1.value, ack.msa.msa_2.value) == ("AE", "a\\F\\b")
    assert ack.err.err_3.value.startswith("102^")
    assert hl7.parse(raw.decode())["ERR.F8"] == "PV1-44: not | a ^ time"


@pytest.mark.parametrize(
    ("modes", "outcome", "codes"),
    [
        ("|", "A", ["AA"]),
        ("|", "R", ["AR"]),
        ("AL|NE", "A", ["CA"]),
        ("NE|AL", "A", ["AA"]),
        ("AL|AL", "A", ["CA", "AA"]),
        ("AL|AL", "E", ["CE"]),
        ("ER|NE", "A", []),
        ("ER|NE", "R", ["CR"]),
        ("SU|ER", "E", ["AE"]),
        ("NE|NE", "E", []),
    ],
)
def test_the_sender_chooses_its_acknowledgements(modes, outcome, codes):
    header = parse_header(message("ORU^R01", modes=modes).encode())
    answers = acknowledge(header, outcome, [], NOW)
    assert [hl7.parse(answer.decode())["MSA.F1"] for answer in answers] == codes
