"""A patient's details, and the ward's rules as they apply to them."""

from typing import Any

import numpy as np
from msgspec.structs import replace

from wardwatch.clinical.messages import Admit, Details, StayMessage, Transfer
from wardwatch.models.frame import category
from wardwatch.stream.monitor.stays import HOUR, Stays
from wardwatch.stream.rules import KINDS, LIMITS, Rulebook, Rules

ADULT_AGE = 16
PRIORITIES: tuple[Any, ...] = (None, "low", "medium", "high")
DETAILS = tuple(f for f in Details.__struct_fields__ if f not in StayMessage.__struct_fields__)


def given_details(message: Details | Transfer) -> dict[str, Any]:
    return {f: value for f in DETAILS if (value := getattr(message, f, None)) is not None}


def is_adult(details: Admit) -> bool:
    """A patient of unknown age is monitored."""
    return details.age is None or details.age >= ADULT_AGE


class Patients:
    def __init__(self, stays: Stays, rulebook: Rulebook) -> None:
        self._stays = stays
        self._rules = {ward: rulebook.for_ward(ward) for ward in (None, *rulebook.wards)}
        self._columns: dict[tuple[Any, ...], dict[str, Any]] = {}

    def update(self, row: int, message: Details | Transfer) -> bool:
        """Take the message's details. True if the patient has moved."""
        stays, changes = self._stays, given_details(message)
        before = stays.patients[row].details
        if changes.keys() & {"ward", "bed"}:
            if message.time.timestamp() < stays.moved[row]:  # overtaken by a later transfer
                changes = {f: value for f, value in changes.items() if f not in ("ward", "bed")}
            else:
                stays.moved[row] = message.time.timestamp()
                if isinstance(message, Transfer) and message.ward not in (None, before.ward):
                    changes.setdefault("bed", None)  # the old ward's bed would mislead
        after = stays.patients[row].details = replace(before, **changes)
        self.apply(row)
        return (after.ward, after.bed) != (before.ward, before.bed)

    def apply(self, row: int) -> None:
        """Fill the row's columns that follow from its details."""
        stays = self._stays
        patient = stays.patients[row]
        details = patient.details
        ward = details.ward if details.ward in self._rules else None
        patient.rules = self._rules[ward]
        silenced = not is_adult(details) or bool(details.comfort_care)
        key = (ward, silenced, bool(details.known_sepsis), details.spo2_scale == 2)
        if key not in self._columns:
            self._columns[key] = _rule_columns(patient.rules, *key[1:])
        for name, value in self._columns[key].items():
            getattr(stays, name)[row] = value
        stays.adult[row] = is_adult(details)

        arrived = details.hospital_admitted
        seen_by_models = np.array(
            [
                details.age,
                {"M": 1, "F": 0}.get(details.sex or ""),
                arrived and max(0, stays.origin[row] - arrived.timestamp()) / HOUR,
                details.elixhauser,
                details.charlson,
                details.pneumonia,
                category(details.ward),
                category(details.hospital),
            ],
            np.float32,
        )
        if seen_by_models.tobytes() != stays.patient[row].tobytes():
            stays.patient[row] = seen_by_models
            stays.dirty[row] = True


def _rule_columns(
    rules: Rules, silenced: bool, known_sepsis: bool, scale_2: bool
) -> dict[str, Any]:
    off = KINDS if silenced else [*rules.off, *["sepsis"] * known_sepsis]
    thresholds = rules.limits | ({"spo2_low": rules.spo2_low_scale_2} if scale_2 else {})
    columns = {
        "scale_2": scale_2,
        "allowed": [
            0 if kind in off else PRIORITIES.index(rules.priorities.get(kind, "high"))
            for kind in KINDS
        ],
        "thresholds": [thresholds[limit.kind] for limit in LIMITS],
        "news2_thresholds": [rules.news2_medium, rules.news2_high],
        "settle": [60 * rules.settle_minutes[kind] for kind in KINDS],
        "fast_settle": 60 * rules.fast_feed_settle_minutes,
        "persist": rules.persist_seconds,
        "stale_after": [60 * rules.vitals_stale_minutes, 60 * rules.labs_stale_minutes, np.inf],
        "fast_silence": 60 * rules.fast_feed_silence_minutes,
    }
    return {name: np.array(value) for name, value in columns.items()}
