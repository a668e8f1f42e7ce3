"""The monitor: one deterministic step from messages to forecasts and alerts."""

from wardwatch.stream.monitor.core import Monitor
from wardwatch.stream.monitor.step import ClosedHours, Step

__all__ = ["ClosedHours", "Monitor", "Step"]
