"""Which patient an event is about. When in doubt it is a different one."""

from datetime import datetime

from wardwatch.formats.events import (
    RESOURCE_ID,
    Event,
    Identifier,
    Place,
    fingerprint,
    same_visit,
)
from wardwatch.formats.registry.records import Patient, Stay, Tables

KEPT_STAYS, KEPT_IDENTIFIERS = 8, 80  # of one patient


class Directory:
    def __init__(self, tables: Tables) -> None:
        self._tables = tables

    def find(self, event: Event) -> Patient | None:
        """By identifier or, where an event has none, by its visit and then by its bed."""
        if event.patient:
            found = [p for p in self.holders(event.patient) if may_be(p, event)]
            return found[0] if found else self._without_authority(event)
        for kind, name in event.visit.items():
            patient = self._pointed(f"visit|{kind}|{name}")
            if patient and any(same_visit(event.visit, stay.visit) for stay in patient.stays):
                return patient
        occupant = self.occupant(event.place)
        stay = occupant and occupant.open_stay
        return occupant if stay and same_visit(event.visit, stay.visit) is not False else None

    def holders(self, identifiers: list[Identifier]) -> list[Patient]:
        """Everyone who has one of these identifiers, in the order given."""
        keys = [self._tables.holders.get(value, {}).get(issuer) for value, issuer in identifiers]
        patients = (self._tables.patients.get(key) for key in dict.fromkeys(keys) if key)
        return [patient for patient in patients if patient is not None]

    def occupant(self, place: Place | None) -> Patient | None:
        patient = self._pointed(_bed_key(place)) if place and place.bed else None
        stay = patient and patient.open_stay
        return patient if stay and stay.place == place else None

    def owner(self, stay: str) -> Patient | None:
        return self._pointed(f"stay|{stay}")

    def owns(self, stay: str) -> bool:
        return f"stay|{stay}" in self._tables.pointers

    def enrol(self, event: Event, now: datetime) -> Patient:
        """The key follows from the event, so servers that race, or start again, agree on it."""
        key = fingerprint(*(event.patient[0] if event.patient else (event.place, event.id)))
        while key in self._tables.patients:
            key = fingerprint(key)
        return Patient(key, [], now)

    def learn(self, patient: Patient, identifiers: list[Identifier], lead: bool = False) -> None:
        """Point these at the patient. With `lead`, they go ahead of those it has.

        A bare number is dropped once its authority is known, as another may come to share it.
        """
        merged = identifiers + patient.identifiers if lead else patient.identifiers + identifiers
        issued = {value for value, authority in merged if authority not in ("", RESOURCE_ID)}
        kept = [
            known for known in dict.fromkeys(merged) if known.authority or known.value not in issued
        ]
        kept = sorted(kept, key=lambda known: known.authority == RESOURCE_ID)[:KEPT_IDENTIFIERS]
        if kept != patient.identifiers:
            self._release(patient, patient.identifiers, [])
            for value, authority in kept:
                holders = self._tables.holders.get(value, {})
                self._tables.holders[value] = {**holders, authority: patient.key}
            patient.identifiers = kept

    def save(self, patient: Patient) -> None:
        self._release(patient, [], patient.stays[:-KEPT_STAYS])
        del patient.stays[:-KEPT_STAYS]
        keys = [key for stay in patient.stays for key in _stay_keys(stay)]
        if (stay := patient.open_stay) and stay.place and stay.place.bed:
            # An occupant who has yet to be moved out does not take the bed back.
            other = self.occupant(stay.place)
            if not other or _arrival(other) <= _arrival(patient):
                keys.append(_bed_key(stay.place))
        for key in keys:
            if self._tables.pointers.get(key) != patient.key:
                self._tables.pointers[key] = patient.key
        self._tables.patients[patient.key] = patient

    def forget(self, patient: Patient) -> None:
        self._release(patient, patient.identifiers, patient.stays)
        self._tables.patients.pop(patient.key, None)

    def _release(self, patient: Patient, identifiers: list[Identifier], stays: list[Stay]) -> None:
        for value, _ in identifiers:
            holders = self._tables.holders.get(value, {})
            if others := {issuer: key for issuer, key in holders.items() if key != patient.key}:
                self._tables.holders[value] = others
            else:
                self._tables.holders.pop(value, None)
        for key in (key for stay in stays for key in _stay_keys(stay)):
            if self._tables.pointers.get(key) == patient.key:
                del self._tables.pointers[key]

    def _pointed(self, pointer: str) -> Patient | None:
        key = self._tables.pointers.get(pointer)
        return self._tables.patients.get(key) if key else None

    def _without_authority(self, event: Event) -> Patient | None:
        """Monitors often leave the authority out. The number then does, if only one has it."""
        value, authority = event.patient[0]
        holders = dict(self._tables.holders.get(value, {}))
        holders.pop(RESOURCE_ID, None)
        if authority == RESOURCE_ID or len(set(holders.values())) != 1:
            return None
        if authority and set(holders) != {""}:
            return None
        patient = self._tables.patients.get(next(iter(holders.values())))
        return patient if patient and not _born_apart(patient, event) else None


def may_be(patient: Patient, event: Event) -> bool:
    """A further identifier may be shared, as with a mother's, so nothing may contradict it."""
    own = [known for known in event.patient[1:] if known.authority == RESOURCE_ID]
    if any(known in patient.identifiers for known in (event.patient[0], *own)):
        return True
    rivals = [
        known for known in patient.identifiers if known.authority == event.patient[0].authority
    ]
    return not _born_apart(patient, event) and (
        not rivals or not set(rivals).isdisjoint(event.patient)
    )


def _born_apart(patient: Patient, event: Event) -> bool:
    born = event.person.born if event.person else None
    return born is not None and patient.person.born not in (None, born)


def _bed_key(place: Place) -> str:
    return f"bed|{place.ward}|{place.bed}"


def _stay_keys(stay: Stay) -> list[str]:
    return [f"stay|{stay.id}", *(f"visit|{kind}|{name}" for kind, name in stay.visit.items())]


def _arrival(patient: Patient) -> tuple[bool, datetime]:
    stay = patient.stays[-1]
    return not stay.provisional, stay.moved or stay.opened
