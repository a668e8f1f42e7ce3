"""FHIR R4 resources as plain data."""

import json

from tests.support.hl7 import at
from wardwatch.formats.coded import Dialect
from wardwatch.formats.fhir.documents import Document
from wardwatch.formats.fhir.reader import in_order, read_events

MRN = "https://hospital.example/mrn"


def concept(*codes, system="http://loinc.org"):
    return {"coding": [{"system": system, "code": code} for code in codes]}


def quantity(value, unit, **more):
    return {"value": value, "system": "http://unitsofmeasure.org", "code": unit, **more}


def resource(kind, name, **elements):
    given = {"resourceType": kind, "id": name, **elements}
    return {key: value for key, value in given.items() if value is not None}


def patient(name, number=None, **elements):
    identifiers = [{"system": MRN, "value": number}] if number else None
    usual = {"identifier": identifiers, "gender": "female", "birthDate": "1955-03-01"}
    return resource("Patient", name, **usual | elements)


def encounter(name, subject, status="in-progress", start=-60, end=None, bed="4", **elements):
    period = {"start": at(start).isoformat()} | (
        {} if end is None else {"end": at(end).isoformat()}
    )
    places = [
        {"location": {"display": place}, "physicalType": concept(kind)}
        for kind, place in (("wa", "ICU"), ("bd", bed))
    ]
    usual = {"status": status, "class": {"code": "IMP"}, "period": period, "location": places}
    return resource("Encounter", name, subject=refer(subject), **usual | elements)


def refer(subject):
    return {"reference": subject if ":" in subject or "?" in subject else f"Patient/{subject}"}


def observation(subject, code="8867-4", value=80, unit="/min", time=0, name=None, **elements):
    usual = {
        "status": "final",
        "code": concept(code),
        "subject": refer(subject) if subject else None,
        "effectiveDateTime": time
        if time is None or isinstance(time, str)
        else at(time).isoformat(),
        "valueQuantity": None if value is None else quantity(value, unit),
    }
    return resource("Observation", name, **usual | elements)


def potassium(subject, value, **elements):
    return observation(subject, "2823-3", value, "mmol/L", **elements)


def bundle(kind, *resources):
    entries = [each if "resourceType" not in each else {"resource": each} for each in resources]
    return {"resourceType": "Bundle", "type": kind, "entry": entries}


def events(content, put_as=None, **dialect):
    document = Document(json.dumps(content).encode(), put_as)
    return [event for _, event in in_order(read_events(document, Dialect(**dialect)))]
