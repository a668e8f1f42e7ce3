"""A stay's readings as messages again, from what the monitor published about it."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from wardwatch.clinical.concepts import CONCEPTS
from wardwatch.clinical.messages import Message, Observe, Value
from wardwatch.formats.registry.records import Restate
from wardwatch.stream.records import Bed, Hour

RESTATED_HOURS = 25  # the monitor takes no older reading into an hour
_HOUR = timedelta(hours=1)


def restate(order: Restate, bed: Bed | None, hours: list[Hour]) -> list[Message]:
    """The latest reading of each concept as it was, and each earlier hour's central value.

    The newest go first, so that a value long since normal raises no alert.
    """
    readings = bed.readings if bed else {}
    latest = {code: datetime.fromtimestamp(r.time, UTC) for code, r in readings.items()}
    by_time: dict[datetime, dict[str, Value]] = defaultdict(dict)
    for code, reading in readings.items():
        by_time[latest[code]][code] = Value(code, reading.value, None, reading.comparator)
    for hour in hours[-RESTATED_HOURS:]:
        for code, value in hour.values.items():
            if code not in latest:
                continue
            if latest[code] > hour.time:
                by_time[min(hour.time - _HOUR / 2, latest[code])][code] = Value(code, value)
            elif CONCEPTS[code].kind == "amount" and latest[code] > hour.time - _HOUR:
                by_time[latest[code]][code] = Value(code, value)  # the hour's sum
    name = f"restated from {order.source}"[:200]
    messages: list[Message] = [
        Observe(stay=order.target, time=time, id=name, values=list(by_time[time].values()))
        for time in sorted(by_time, reverse=True)
        if order.since is None or time >= order.since
    ]
    admit = order.reopen
    if admit is not None and bed is not None:
        kept = {"known_sepsis": bed.known_sepsis, "comfort_care": bed.comfort_care}
        age = bed.age if admit.age is None else admit.age
        admit = replace(admit, age=age, spo2_scale=2 if bed.spo2_scale == 2 else 1, **kept)
    return [admit, *messages] if admit else messages
