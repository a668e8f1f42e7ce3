from datetime import UTC, date, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.hl7 import HEART_RATE, POTASSIUM, adt, at, events, message, obx, oru, pid
from wardwatch.formats.coded import Dictionary
from wardwatch.formats.events import Identifier, Person, Place, Refused
from wardwatch.formats.mapping import LocalCode, Mapping

VIENNA = ZoneInfo("Europe/Vienna")


def read(*results, **dialect):
    (event,) = events(oru("1", *results), **dialect)
    readings = [(r.code, r.value, *[r.comparator] * bool(r.comparator)) for r in event.results]
    return readings + [rejection.cause for rejection in event.rejected]


def taken(time, sent="", near=None, **dialect):
    (event,) = events(oru("1", obx(HEART_RATE, 80), time=time, sent=sent), near, **dialect)
    return event.results[0].time if event.results else event.rejected[0].cause


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (obx("147842^MDC_ECG_HEART_RATE^MDC", 0, "264864^bpm^MDC", "R"), [("heart_rate", 0)]),
        (obx("X1^Pulse^L^8867-4^HR^LN", 80), [("heart_rate", 80)]),
        (obx(HEART_RATE, 10000000), ["impossible_value"]),
        (obx(HEART_RATE, "60~120"), ["not_a_number"]),
        (obx(HEART_RATE, "nan"), ["not_a_number"]),
        (obx(HEART_RATE, "", status="X"), ["no_value"]),
        (obx(HEART_RATE, '""'), ["no_value"]),
        (obx(HEART_RATE, 80, status="Z"), ["unknown_status"]),
        (obx(HEART_RATE, "", status="U"), ["nothing_to_use"]),
        (obx("150045^MDC_PRESS_BLD_ART_PULM_SYS^MDC", 25), ["unknown_code"]),
        (obx("2350-7^Glucose^LN", 25), ["unknown_code"]),  # in urine, whatever its label says
        (obx("8310-5", 98.6), [("temperature", 37)]),
        (obx("8310-5", 37.0, "[degF]"), ["impossible_value"]),
        (obx("8310-5", 560), ["impossible_value"]),
        (obx("8310-5", "37,5", "u17^°C"), [("temperature", 37.5)]),
        (obx("3150-0", 0.4), [("fio2", 40)]),
        (obx("3150-0", 4), ["impossible_value"]),
        (obx("777-3", "1,234"), ["not_a_number"]),
        (obx("1988-5", "<^5", "mg/L", kind="SN"), [("crp", 5, "<")]),
        (obx("1988-5", "<5", "mg/dL", kind="ST"), [("crp", 50, "<")]),
        (obx("10839-9", ">^50", "ng/mL", kind="SN"), [("troponin_i", 50, ">")]),
        (obx("1988-5", "^10^-^20", kind="SN"), ["not_a_number"]),
        (obx("85354-9", "^120^/^80", "mm[Hg]", kind="SN"), [("sbp", 120), ("dbp", 80)]),
        (obx("15074-8", 5), [("glucose", 90.08)]),  # the code itself is in mmol/L
        (obx(POTASSIUM, 4, "kg"), ["unknown_unit"]),
        (obx("9270-0", "1^No Response-ETT", kind="CWE"), [("gcs_untestable", 1)]),
        (obx("9270-0", "LA6560-2^Confused^LN", kind="CWE"), [("gcs_verbal", 4)]),
        (obx("67775-7", "300202002^Responds to voice^SCT", kind="CE"), [("acvpu", 2)]),
        (obx("67775-7", "4^Wach^L", kind="CE"), ["not_a_number"]),
    ],
)
def test_a_result_is_read_or_set_aside(result, expected):
    assert read(result) == expected


def test_one_bad_value_does_not_cost_the_rest():
    results = obx(HEART_RATE, 80, time="tomorrow"), obx(POTASSIUM, 4.1)
    assert read(*results) == [("potassium", 4.1), "bad_time"]


def test_local_codes_come_from_the_mapping():
    codes = {"KREA": LocalCode("creatinine", "umol/L"), "RR": "blood_pressure"}
    dictionary = Dictionary(Mapping(codes=codes, ignore=["PT"]))
    results = obx("krea", 88.4), obx("RR", "120/80", kind="ST"), obx("PT", 12)
    assert read(*results, dictionary=dictionary) == [("creatinine", 1), ("sbp", 120), ("dbp", 80)]


def test_an_unusable_correction_still_withdraws_the_wrong_value():
    assert read(obx(POTASSIUM, 41, status="C")) == [("potassium", None), "impossible_value"]


@given(st.datetimes(datetime(1950, 1, 1), datetime(2200, 1, 1)), st.integers(-840, 840))  # noqa: DTZ001
def test_an_offsets_sign_applies_to_hours_and_minutes(local, minutes):
    time = local.replace(microsecond=0, tzinfo=timezone(timedelta(minutes=minutes)))
    assert taken(f"{time:%Y%m%d%H%M%S%z}", timezone=VIENNA) == time


@pytest.mark.parametrize(
    ("time", "sent", "zone", "utc"),
    [
        ("202701020800-0330", "", None, "2027-01-02T11:30"),
        ("202701020800", "202701020805-0330", VIENNA, "2027-01-02T11:30"),
        ("202701020800", "202701020805", VIENNA, "2027-01-02T07:00"),
        ("20270702080000.25", "", VIENNA, "2027-07-02T06:00:00.25"),
        ("", "202701020805", VIENNA, "2027-01-02T07:05"),
        # The clocks went back at 03:00, so 02:30 came twice.
        ("202610250230", "202610250240+0200", VIENNA, "2026-10-25T00:30"),
        ("202610250230", "202610250240+0100", VIENNA, "2026-10-25T01:30"),
        ("202610250250", "202610250210+0100", VIENNA, "2026-10-25T00:50"),
        ("202610250100", "202610250400+0100", VIENNA, "2026-10-24T23:00"),
    ],
)
def test_a_time_without_an_offset_is_the_senders(time, sent, zone, utc):
    assert taken(time, sent, timezone=zone) == datetime.fromisoformat(f"{utc}Z")


@pytest.mark.parametrize("hour", [0, 1])
def test_the_arrival_settles_the_repeated_hour(hour):
    time = datetime(2026, 10, 25, hour, 30, tzinfo=UTC)
    assert taken("202610250230", "202610250230", near=time, timezone=VIENNA) == time


def test_a_time_is_never_silently_utc():
    assert taken("202701020800", "202701020805") == taken("", "202701020805") == "no_time_zone"
    with pytest.raises(Refused, match="timezone is not configured"):
        events(adt("A01", "1", time="202701020800"))


def test_the_results_own_time_comes_before_its_orders():
    results = obx(HEART_RATE, 80, time=-5), obx(POTASSIUM, 4)
    (event,) = events(oru("1", *results, time=-70, reported=-1))
    assert ([result.time for result in event.results], event.known) == ([at(-5), at(-70)], at(-1))


def test_who_and_where():
    identifiers = "999^^^GOV^SS~12^^^HOSP&1.2.3&ISO^MR~34"
    (event,) = events(adt("A01", identifiers, "V7", "ICU^101^B", time=-3), authority="OWN")
    assert event.patient == [
        Identifier("12", "HOSP"),
        Identifier("12", "urn:oid:1.2.3"),
        Identifier("34", "OWN"),
    ]
    assert event.person == Person("07 Synthetic", date(1955, 3, 1), "F")
    assert (event.visit, event.place, event.time) == (
        {"number": "V7"},
        Place("ICU", "101-B"),
        at(-3),
    )


def test_an_empty_field_is_not_sent_and_a_null_clears():
    (silent,) = events(adt("A08", "1", person={"name": "", "born": "", "sex": ""}))
    (cleared,) = events(adt("A08", "1", person={"name": '""', "born": "1955", "sex": '""'}))
    assert (silent.person, cleared.person) == (Person(), Person("", date(1955, 1, 1), "U"))


@pytest.mark.parametrize("born", ["01031955", "1955/03/01", "19550231", "unknown"])
def test_a_birth_date_that_cannot_be_read_is_set_aside(born):
    (event,) = events(adt("A01", "1", person={"born": born}))
    assert (event.person.born, [rejection.field for rejection in event.rejected]) == (
        None,
        ["PID-7"],
    )


def test_each_patient_of_a_message_keeps_their_own_results():
    text = message("ORU^R01", pid("1"), obx(HEART_RATE, 61), pid("2"), obx(HEART_RATE, 62))
    assert [(e.patient[0].value, e.results[0].value) for e in events(text)] == [
        ("1", 61),
        ("2", 62),
    ]


def test_a_resent_message_keeps_its_id_and_a_reused_control_id_does_not():
    def identity(value, sent):
        return events(oru("1", obx(HEART_RATE, value), order="o", control="7", sent=sent))[0].id

    assert identity(80, 0) == identity(80, 1) != identity(81, 0)


@pytest.mark.parametrize(
    ("text", "cause", "field"),
    [
        (message("ORM^O01"), "unsupported_type", "MSH-9"),
        (message("ADT^A05"), "unsupported_event", "MSH-9"),
        (adt("A01", "1").replace("2.5.1", "3.0"), "unsupported_version", "MSH-12"),
        (adt("A01", ""), "no_patient", "PID-3"),
        (adt("A40", "1"), "no_patient", "MRG-1"),
        (adt("A01", "1" * 201), "too_large", "PID-3"),
        (adt("A03", "1", time="20271399"), "bad_time", "EVN-2"),
        (adt("A01", "1", more=[adt("A01", "2")]), "malformed", "MSH"),
    ],
)
def test_a_refusal_names_its_cause_and_field(text, cause, field):
    with pytest.raises(Refused) as refusal:
        events(text)
    assert (refusal.value.cause, refusal.value.field) == (cause, field)
