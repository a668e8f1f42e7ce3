"""Small databases written from the schemas, and ways to look at what was read."""

import csv
from datetime import UTC, datetime

from wardwatch.clinical.messages import Observe
from wardwatch.simulator.history import released, timeline
from wardwatch.simulator.readers import read_histories


def write_tables(folder, **tables):
    """Each table is a list of dicts. The first names every column."""
    for name, rows in tables.items():
        with (folder / f"{name}.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, list(dict.fromkeys(k for row in rows for k in row)))
            writer.writeheader()
            writer.writerows(rows)
    return folder


class Stay:
    """The first stay at a path, cleaned."""

    def __init__(self, path, format=None, **options):
        self.histories = read_histories(path, format, **options)
        self.all = list(self.histories)
        self.history, self.rejected = self.all[0], []
        self.messages = timeline(self.history, self.rejected)
        for other in self.all[1:]:
            timeline(other, self.rejected)
        self.admit = self.messages[0] if self.messages else None
        self.causes = [rejection.cause for rejection in self.rejected]

    def _readings(self, code):
        observed = (m for m in self.messages if isinstance(m, Observe))
        return [(m, value) for m in observed for value in m.values if value.code == code]

    def values(self, code):
        return [value.value for _, value in self._readings(code)]

    def bounds(self, code):
        return [(value.comparator, value.value) for _, value in self._readings(code)]

    def course(self, code):
        """(hours after admission that it happened, that it was released, value) of each."""
        return [
            (self.hours(m.time), self.hours(released(m)), v.value) for m, v in self._readings(code)
        ]

    def hours(self, time):
        return round((time - self.admit.time).total_seconds() / 3600, 2)

    def outcomes(self, name):
        return [outcome.value for outcome in self.history.outcomes if outcome.name == name]


def utc(*parts):
    return datetime(*parts, tzinfo=UTC)
