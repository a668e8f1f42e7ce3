"""Whether each blood culture grew, in the one hour in which its forecast is final."""

import numpy as np

from wardwatch.models.blood_culture import DRAWN, BloodCulture
from wardwatch.simulator.history import History
from wardwatch.stream.monitor.forecasting import TRIGGER_STANDS, TRIGGER_UPDATES
from wardwatch.validation.labels.hourly import Labels
from wardwatch.validation.labels.hourly_record import HourlyRecord


def blood_culture_labels(history: History) -> Labels:
    """A result without a time belongs to the first draw. Of draws within an hour, the last counts.

    The forecast is final once late results have had time to arrive, or else just before the next
    draw or the discharge.
    """
    record = HourlyRecord(history)
    positive, scored = np.zeros((2, record.hours), bool)
    draws = np.unique(record[DRAWN].times)
    if not draws.size:
        return Labels(positive, scored)
    grew: dict[int, bool] = {}
    for outcome in record.outcomes:
        if outcome.name == BloodCulture.name:
            time = outcome.time.timestamp() if outcome.time else draws[0]
            if (draw := int(draws.searchsorted(time, side="right")) - 1) >= 0:
                grew[draw] = grew.get(draw, False) or outcome.value > 0

    firsts = np.maximum(record.place(draws), 0)
    ends = np.minimum(np.append(firsts[1:], record.hours), record.hours)
    finals = np.minimum(np.maximum(record.place(draws + TRIGGER_UPDATES), 0), ends - 1)
    standing = finals < record.place(draws + TRIGGER_STANDS)
    for draw, result in grew.items():
        if finals[draw] >= firsts[draw] and standing[draw]:
            positive[finals[draw]], scored[finals[draw]] = result, True
    return Labels(positive, scored)
