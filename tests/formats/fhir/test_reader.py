import json
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from tests.support.fhir import (
    MRN,
    bundle,
    concept,
    encounter,
    events,
    observation,
    patient,
    quantity,
    resource,
)
from tests.support.hl7 import at
from wardwatch.formats.coded import Dialect
from wardwatch.formats.events import Identifier, Place, Refused
from wardwatch.formats.fhir.documents import Document
from wardwatch.formats.fhir.reader import read_events

VITAL_SIGNS = [concept("vital-signs")]
PRESSURES = [
    {"code": concept("8480-6"), "valueQuantity": quantity(16, "kPa")},
    {"code": concept("8462-4"), "dataAbsentReason": concept("unknown")},
]


def read(content, **dialect):
    document = Document(json.dumps(content).encode())
    found = [event for _, event in read_events(document, Dialect(**dialect))]
    return [
        *(
            (r.code, r.value, *[r.comparator] * bool(r.comparator))
            for e in found
            for r in e.results
        ),
        *(rejection.cause for event in found for rejection in event.rejected),
        *(item.refused.cause for item in document.items if item.refused),
    ]


def valued(code, **elements):
    return observation("p", code, None, **elements)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (observation("p", "8310-5", 98.6, "[degF]"), [("temperature", 37)]),
        (
            valued("8310-5", valueQuantity=quantity(37, "[degF]") | {"unit": "C"}),
            ["impossible_value"],
        ),
        (valued("8310-5", valueQuantity={"value": 37, "unit": "°C"}), [("temperature", 37)]),
        (valued("1988-5", valueQuantity=quantity(5, "mg/L", comparator="<")), [("crp", 5, "<")]),
        (valued("10839-9", valueString=">50"), [("troponin_i", 50, ">")]),
        (valued("9269-2", valueInteger=14), [("gcs", 14)]),
        (
            valued("9270-0", valueCodeableConcept={"text": "No Response-ETT"}),
            [("gcs_untestable", 1)],
        ),
        (valued("67775-7", valueCodeableConcept=concept("130987000")), [("acvpu", 1)]),
        (valued("on_oxygen", valueBoolean=False), [("on_oxygen", 0)]),
        (valued("8867-4", valueRange={"low": {"value": 1}}), ["not_a_number"]),
        (observation("p", value=0), [("heart_rate", 0)]),
        (observation("p", value=1e7), ["impossible_value"]),
        (observation("p", "2708-6", 91, "%"), [("sao2", 91)]),
        (observation("p", "2708-6", 91, "%", category=VITAL_SIGNS), [("spo2", 91)]),
        (observation("p", unit="%") | {"code": concept("2708-6", "59408-5")}, [("spo2", 80)]),
        (valued("85354-9", component=PRESSURES), [("sbp", 120.00992), ("dbp", None), "no_value"]),
        (observation("p", "0000-0"), ["unknown_code"]),
        (observation("p", time=None), ["no_time"]),
        (observation("p", time="2027-01"), ["bad_time"]),
        (observation("p", time="2027-01-02T08:00:00"), ["no_time_zone"]),
        (observation("p", time="2027-01-02"), ["no_time_zone"]),
        (observation("p", status="registered"), ["no_value"]),
        (observation("p", status="done"), ["malformed"]),
        (observation("p", focus=[{"display": "fetus"}]), ["nothing_to_use"]),
        (observation("p", modifierExtension=[{"url": "x"}]), ["malformed"]),
        (resource("Medication", "m"), ["nothing_to_use"]),
    ],
)
def test_an_observation_is_read_or_set_aside(content, expected):
    assert read(content) == expected


def test_times():
    def taken(content):
        return events(content, timezone=ZoneInfo("America/St_Johns"))[0].results[0].time

    period = {"effectivePeriod": {"start": at(-60).isoformat(), "end": at(0).isoformat()}}
    assert taken(observation("p", time="2027-01-02")) == datetime.fromisoformat("2027-01-02T03:30Z")
    assert taken(observation("p", time=None, **period)) == at(-60)
    assert taken(observation("p", "9187-6", 50, "mL", time=None, **period)) == at(0)


@pytest.mark.parametrize(
    ("subject", "expected"),
    [
        ({"reference": "https://x.example/fhir/Patient/7/_history/2"}, [("7", "Patient/")]),
        ({"reference": "urn:uuid:1"}, [("12", MRN), ("p", "Patient/")]),
        ({"reference": f"Patient?identifier={MRN}|34"}, [("34", MRN)]),
        ({"identifier": {"system": MRN, "value": "34"}}, [("34", MRN)]),
        ({"reference": "Device/7"}, []),
        ({"display": "somebody"}, []),
    ],
)
def test_references_to_a_patient(subject, expected):
    entry = {"fullUrl": "urn:uuid:1", "resource": patient("p", "12")}
    found = events(bundle("transaction", observation("p") | {"subject": subject}, entry))
    assert [event.kind for event in found] == ["update", "results"]
    assert found[1].patient == [Identifier(*each) for each in expected]


def test_a_reports_results_take_its_patient_and_times():
    report = resource(
        "DiagnosticReport",
        "r",
        subject={"reference": "Patient/p"},
        effectiveDateTime=at(-70).isoformat(),
        issued=at(0).isoformat(),
        result=[{"reference": "#lactate"}],
        contained=[observation(None, "2524-7", 4.2, "mmol/L", time=None, name="lactate")],
    )
    (event,) = events(report)
    assert (event.patient[0].value, event.results[0].time, event.known) == ("p", at(-70), at(0))


def test_an_encounter_gives_its_present_place():
    content = encounter("e", "p")
    earlier = {"location": {"display": "ED"}, "status": "completed"}
    (event,) = events(content | {"location": [earlier, *content["location"]]})
    assert (event.kind, event.place, event.admitted) == ("admit", Place("ICU", "4"), at(-60))


def test_a_bad_entry_costs_only_itself():
    deleting = {"request": {"method": "DELETE", "url": "Observation/1"}}
    content = bundle("batch", {"resource": 7}, observation("p"), {}, deleting)
    assert read(content) == [("heart_rate", 80), "malformed", "malformed", "unsupported_event"]


def test_nesting_is_limited():
    content = observation("p")
    for _ in range(5):
        content = bundle("collection", content)
    assert read(content) == ["too_large"]
    with pytest.raises(Refused):
        Document(b'{"resourceType": "Bundle", "x": ' + b"[" * 100_000)
