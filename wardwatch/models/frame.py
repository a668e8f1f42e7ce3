"""What a model is shown of each hour: one central value per concept, and no clock."""

import zlib
from dataclasses import dataclass

import numpy as np

from wardwatch.clinical.arrays import Bools, Floats
from wardwatch.clinical.concepts import HOURLY

COLUMN = {code: column for column, code in enumerate(HOURLY)}
FORGET_AFTER = 72  # hours; an age that grew for ever would be a clock
CATEGORIES = ("ward", "hospital")  # each as its `category` number
PATIENT = (
    *("age", "male", "hours_in_hospital_before", "elixhauser", "charlson", "pneumonia"),
    *CATEGORIES,
)


def category(name: str | None) -> int | None:
    """A number that stands for a name, and that float32 holds exactly. It has no order."""
    return zlib.crc32(name.casefold().encode()) % 2**24 if name else None


@dataclass(frozen=True, slots=True)
class Frame:
    """One hour of many stays. Arrays are [stays, HOURLY], and NaN where there is no value."""

    values: Floats  # measured in this hour
    last: Floats  # the latest, this hour included
    hours_since: Floats  # since `last`; 0 in its own hour
    previous: Floats  # the one before `last`
    patient: Floats  # [stays, PATIENT]
    # Only for a forecast with a trigger: [stays, CONCEPTS], as last measured before that event.
    at_trigger: Floats | None = None

    @classmethod
    def following(cls, carried: Floats, values: Floats, patient: Floats) -> "Frame":
        """The frame of the next hour, from what the hour before `carried`."""
        last, hours_since, previous = carried.reshape(len(values), 3, len(HOURLY)).swapaxes(0, 1)
        measured = ~np.isnan(values)
        kept = np.where(hours_since < FORGET_AFTER, np.float32(0), np.float32(np.nan))
        return cls(
            values=values,
            last=np.where(measured, values, last + kept),
            hours_since=np.where(measured, 0, hours_since + kept + 1),
            previous=np.where(measured, last, previous) + kept,
            patient=patient,
        )

    def of(self, stays: Bools) -> "Frame":
        parts = (self.values, self.last, self.hours_since, self.previous, self.patient)
        return self if stays.all() else Frame(*(part[stays] for part in parts))

    def carried(self) -> Floats:
        return np.concatenate([self.last, self.hours_since, self.previous], axis=1)


NOTHING_CARRIED = np.full(3 * len(HOURLY), np.nan, np.float32)
