"""Problems as an OperationOutcome."""

from collections.abc import Sequence
from typing import Any

from wardwatch.clinical.messages import Rejection

MAX_ISSUES = 100
_ISSUE_TYPES = {
    "malformed": "structure",
    "too_large": "too-costly",
    "nothing_to_use": "informational",
    "no_value": "informational",
    "unknown_code": "code-invalid",
    "unknown_unit": "code-invalid",
    **dict.fromkeys(("no_patient", "no_time", "no_time_zone"), "required"),
    **dict.fromkeys(("unsupported_event", "unsupported_type"), "not-supported"),
    **dict.fromkeys(("unknown_visit", "unknown_result"), "not-found"),
    **dict.fromkeys(("bad_time", "not_a_number", "impossible_value", "future_time"), "value"),
}


def issue(severity: str, kind: str, text: str) -> dict[str, Any]:
    return {"severity": severity, "code": kind, "diagnostics": text}


def issue_of(rejection: Rejection, severity: str, path: str) -> dict[str, Any]:
    text = f"{rejection.code}: {rejection.reason}" if rejection.code else rejection.reason
    return issue(severity, _ISSUE_TYPES.get(rejection.cause, "processing"), text) | {
        "details": {"coding": [{"system": "urn:wardwatch:cause", "code": rejection.cause}]},
        "expression": [f"{path}.{rejection.field}" if rejection.field else path],
    }


def outcome(issues: Sequence[dict[str, Any]]) -> dict[str, Any]:
    return {"resourceType": "OperationOutcome", "issue": list(issues[:MAX_ISSUES])}
