"""Death as it turned out."""

import numpy as np

from wardwatch.models.mortality_inputs import LAST_HOUR
from wardwatch.simulator.history import History
from wardwatch.validation.labels.hourly import Labels

IN_HOSPITAL = "hospital_death"
OR_WITHIN_30_DAYS = "death_30d_after_discharge"  # deaths in hospital count too


def mortality_labels(history: History, outcome: str = IN_HOSPITAL) -> Labels:
    """The same for each hour up to the 48th. None is scored if the outcome is not recorded."""
    recorded = [found.value for found in history.outcomes if found.name == outcome]
    return Labels(np.full(LAST_HOUR, any(recorded)), np.full(LAST_HOUR, bool(recorded)))
