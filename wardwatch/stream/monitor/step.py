"""What one step of the monitor gave."""

from dataclasses import dataclass, field

from wardwatch.clinical.arrays import Floats, Ints
from wardwatch.clinical.messages import Rejection
from wardwatch.stream.monitor.moment import Figures
from wardwatch.stream.records import Alert, Audit, Bed, Explained, Hour


@dataclass(frozen=True)
class ClosedHours:
    """Hours of several stays that closed together, as arrays."""

    stays: list[str]
    hours: Ints  # from 1
    ends: Floats
    values: Floats  # [stays, HOURLY]
    estimates: Floats
    figures: Figures


@dataclass
class Step:
    """Each list is in order for any one stay."""

    alerts: list[Alert] = field(default_factory=list)
    closed: list[ClosedHours] = field(default_factory=list)
    revised: list[Hour] = field(default_factory=list)
    audits: list[Audit] = field(default_factory=list)
    explained: list[Explained] = field(default_factory=list)
    rejected: list[Rejection] = field(default_factory=list)
    discharged: list[Bed] = field(default_factory=list)
    changed: set[int] = field(default_factory=set)  # rows whose beds are worth showing again
    repeats: int = 0
    faults: list[str] = field(default_factory=list)
