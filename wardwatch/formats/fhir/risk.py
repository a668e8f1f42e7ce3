"""Forecasts and alerts as RiskAssessment resources."""

import re
from datetime import datetime, timedelta
from typing import Any

from wardwatch.formats.events import fingerprint
from wardwatch.stream.records import Alert, Bed, Figure

Json = dict[str, Any]

_OWN = "urn:wardwatch:"
_RISK_LEVELS = "http://terminology.hl7.org/CodeSystem/risk-probability"
_LEVELS = {"low": "low", "medium": "moderate", "high": "high"}
_OUTCOMES = {
    "sepsis_6h": "Sepsis within 6 hours",
    "deterioration_12h": "Deterioration within 12 hours",
    "mortality": "Death, as forecast from the first 48 hours",
    "urb65_24h": "High URB65 in 24 hours",
    "blood_culture": "Positive blood culture",
}
_FORECAST_OF_ALERT = {
    "sepsis": "sepsis_6h",
    "deterioration": "deterioration_12h",
    "urb65_day3": "urb65_24h",
}
_NO_FORECAST = {
    "insufficient_data": "No forecast: there are too few readings.",
    "stale": "No forecast: the readings are too old.",
    "out_of_scope": "No forecast: it does not apply to this patient.",
}


def resource_id(name: str) -> str:
    """The name itself, if FHIR allows it as an id."""
    return name if re.fullmatch(r"[A-Za-z0-9.-]{1,64}", name) else fingerprint(name)


def of_bed(bed: Bed, patient_id: str | None = None) -> Json:
    """The stay's current forecasts. Scores are points and no risks, so they are left out."""
    predictions = [
        _forecast(name, figure, bed.time)
        for name, figure in bed.figures.items()
        if figure.model is not None
    ]
    given = any("probabilityDecimal" in prediction for prediction in predictions)
    assessment = _about(bed, resource_id(bed.stay), "final" if given else "registered")
    if patient_id is not None:
        assessment["subject"]["reference"] = f"Patient/{patient_id}"
    models = sorted({figure.model for figure in bed.figures.values() if figure.model})
    if predictions:
        assessment |= {"method": {"text": ", ".join(models)}, "prediction": predictions}
    return assessment


def of_alert(alert: Alert) -> Json:
    """The alert as it stands. Later changes come with the same id and a higher version."""
    ended = "entered-in-error" if alert.state == "withdrawn" else "amended"
    prediction: Json = {
        "outcome": {
            "coding": [{"system": f"{_OWN}alert", "code": alert.kind}],
            "text": alert.title,
        },
        "qualitativeRisk": {"coding": [{"system": _RISK_LEVELS, "code": _LEVELS[alert.priority]}]},
        "whenPeriod": _period(_FORECAST_OF_ALERT.get(alert.kind, ""), alert.time),
    }
    if alert.model is not None and alert.value is not None and 0 <= alert.value <= 1:
        prediction["probabilityDecimal"] = _percent(alert.value)
    if alert.reasons:
        prediction["rationale"] = "; ".join(reason.text for reason in alert.reasons)
    facts = {"state": alert.state, "change": alert.change, "ward": alert.ward, "bed": alert.bed}
    assessment = _about(alert, resource_id(alert.id), "final" if alert.seq == 1 else ended)
    assessment.setdefault("meta", {})["versionId"] = str(alert.seq)
    return assessment | {
        "extension": [{"url": _OWN + k, "valueString": v} for k, v in facts.items() if v],
        "identifier": [{"system": f"{_OWN}alert-id", "value": alert.id}],
        **({"method": {"text": alert.model}} if alert.model else {}),
        "prediction": [prediction],
        **({"note": [{"text": alert.note}]} if alert.note else {}),
    }


def _about(record: Alert | Bed, name: str, status: str) -> Json:
    stay = {"system": f"{_OWN}stay", "value": record.stay}
    subject = (
        {"identifier": {"value": record.patient}} if record.patient else {"display": "unknown"}
    )
    test_data = {"system": "http://terminology.hl7.org/CodeSystem/v3-ActReason", "code": "HTEST"}
    return {
        "resourceType": "RiskAssessment",
        "id": name,
        **({"meta": {"security": [test_data]}} if record.simulated else {}),
        "status": status,
        "subject": {"type": "Patient", **subject},
        "encounter": {"type": "Encounter", "identifier": stay},
        "occurrenceDateTime": record.time.isoformat(),
    }


def _forecast(name: str, figure: Figure, time: datetime) -> Json:
    coding = {"system": f"{_OWN}forecast", "code": name}
    prediction: Json = {
        "outcome": {"coding": [coding], "text": _OUTCOMES.get(name, name)},
        "whenPeriod": _period(name, time),
    }
    if figure.status != "ok" or figure.value is None:  # missing data must not read as low risk
        return prediction | {"rationale": _NO_FORECAST.get(figure.status, "No forecast.")}
    watch = {"rationale": "At or above the watch threshold."} if figure.flagged else {}
    return prediction | {"probabilityDecimal": _percent(figure.value), **watch}


def _period(forecast: str, time: datetime) -> Json:
    hours = re.search(r"_(\d+)h$", forecast)
    end = {"end": (time + timedelta(hours=int(hours[1]))).isoformat()} if hours else {}
    return {"start": time.isoformat(), **end}


def _percent(probability: float) -> float:
    """R4 defines `probabilityDecimal` as a percentage."""
    return round(100 * probability, 2)
