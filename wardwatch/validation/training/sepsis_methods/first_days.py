"""Each stay's first day, hour by hour, and how the stay ended."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
from numpy.typing import NDArray

from wardwatch.clinical.arrays import Bools, Floats, Ints
from wardwatch.clinical.concepts import find_concept
from wardwatch.clinical.messages import Admit, Discharge, Observe
from wardwatch.errors import WardwatchError
from wardwatch.models.forecaster import Forecaster
from wardwatch.models.frame import COLUMN, PATIENT, Frame
from wardwatch.simulator.history import History, released
from wardwatch.simulator.support import DOSED
from wardwatch.validation.record import FinalRecord
from wardwatch.validation.training.comparators import patient_numbers
from wardwatch.validation.training.gather import gather
from wardwatch.validation.training.splits import part_of

DAY = 24
BREATHING = ("invasive_ventilation", "noninvasive_ventilation", "high_flow")
SUPPORTS = (*((code,) for code in BREATHING), ("vasopressor", *DOSED), ("dialysis",))
DETAILS = ("age", "male", "elixhauser")
_SUPPORT_CODES = {code for codes in SUPPORTS for code in codes}


@dataclass(frozen=True)
class FirstDays:
    """One row for each stay. Times are hours from the admission."""

    patient: Ints
    part: NDArray[np.str_]
    values: Floats  # [stays, DAY, HOURLY], as measured in each hour
    exposure: Floats  # [stays, DAY, SUPPORTS], the share of each hour
    details: Floats  # [stays, DAY, DETAILS], as known by then
    rolling: Floats  # [stays, DAY], the rolling model's output
    onset: Floats  # NaN without sepsis
    left: Floats

    def of(self, *codes: str) -> Floats:
        return self.values[:, :, [COLUMN[code] for code in codes]]

    def at_risk(self, hour: int) -> Bools:
        """Still there, and free of sepsis."""
        return np.asarray(
            np.isfinite(self.rolling[:, hour - 1]) & (self.left > hour) & ~(self.onset <= hour)
        )

    def supported(self, hour: int) -> Bools:
        """Whose breathing was supported by then. In data that never says, a raised FiO2 tells."""
        if (breathing := self.exposure[:, :, : len(BREATHING)]).any():
            return np.asarray(breathing[:, :hour].any(axis=(1, 2)))
        return np.asarray((self.of("fio2")[:, :hour] > 21).any(axis=(1, 2)))


def gather_first_days(histories: Iterable[History], rolling: Forecaster) -> FirstDays:
    details = [PATIENT.index(name) for name in DETAILS]
    noted: dict[str, tuple[str, float, Floats]] = {}

    def first_days() -> Iterator[History]:
        for history in histories:
            if history.messages:
                day, left = _first_day(history)
                noted[history.stay] = part_of(history), left, _exposure(day)
                yield day

    def seen(frame: Frame, memory: Floats) -> Floats:
        output = rolling.predict(frame, memory)
        return np.column_stack([frame.values, frame.patient[:, details], output])

    hours = gather(first_days(), seen, rolling.first_memory, rolling.remember)
    if not len(hours.hour):
        raise WardwatchError("there are no stays to learn from")
    hours = hours.where(hours.hour <= DAY)
    cube = np.full((len(hours.stays), DAY, hours.features.shape[1]), np.nan, np.float32)
    cube[hours.stay, hours.hour - 1] = hours.features
    part, left, exposure = map(np.array, zip(*(noted[s.name] for s in hours.stays), strict=True))
    return FirstDays(
        patient=patient_numbers([stay.admit.patient or stay.name for stay in hours.stays]),
        part=part,
        values=cube[:, :, : len(COLUMN)],
        exposure=exposure,
        details=cube[:, :, len(COLUMN) : -1],
        rolling=cube[:, :, -1],
        onset=np.array([stay.hour_of("sepsis") for stay in hours.stays]),
        left=left,
    )


def _first_day(history: History) -> tuple[History, float]:
    """What was known within a day of the admission, and the length of the whole stay."""
    times = [message.time for message in history.messages]
    start = min([m.time for m in history.messages if isinstance(m, Admit)] or times)
    end = max([m.time for m in history.messages if isinstance(m, Discharge)] or times)
    cut = min(end, start + timedelta(hours=DAY))
    known = [m for m in history.messages if released(m) <= cut and not isinstance(m, Discharge)]
    messages = [*known, Discharge(stay=history.stay, time=cut)] if known else []
    return History(history.stay, messages, history.outcomes), (end - start) / timedelta(hours=1)


def _exposure(history: History) -> Floats:
    """[DAY, SUPPORTS], to the minute. A treatment runs until it is charted as 0."""
    shares = np.zeros((DAY, len(SUPPORTS)), np.float32)
    names = {v.code for m in history.messages if isinstance(m, Observe) for v in m.values}
    if not any(concept and concept.code in _SUPPORT_CODES for concept in map(find_concept, names)):
        return shares
    record = FinalRecord(history)
    minutes = record.admitted + 60 * np.arange(60 * DAY)
    for column, codes in enumerate(SUPPORTS):
        running = [
            np.append(0, values)[times.searchsorted(minutes, "right")] > 0
            for times, values in map(record.__getitem__, codes)
        ]
        shares[:, column] = np.any(running, axis=0).reshape(DAY, 60).mean(axis=1)
    return shares


def extremes(values: Floats) -> tuple[Floats, Floats, Floats]:
    """The least, mean and greatest over the hours, or NaN where nothing was measured."""
    measured = np.isfinite(values).sum(axis=1)
    mean = np.nansum(values, axis=1) / np.where(measured, measured, np.nan)
    return np.fmin.reduce(values, axis=1), mean, np.fmax.reduce(values, axis=1)
