"""How a model in shadow differs from the one in use, which needs no outcomes."""

from msgspec import Struct

from wardwatch.stream.records import Hour


class Tally(Struct):
    model: str | None
    answered: int = 0  # hours in which it gave a forecast
    flagged: int = 0
    total_risk: float = 0


class Agreement(Struct):
    active: Tally
    shadow: Tally
    hours: int = 0
    both_flagged: int = 0


def tally(agreements: dict[str, Agreement], hour: Hour) -> None:
    for name, shadow in hour.shadows.items():
        if (active := hour.figures.get(name)) is None:
            continue
        held = agreements.get(name)
        if held is None or (held.active.model, held.shadow.model) != (active.model, shadow.model):
            held = agreements[name] = Agreement(Tally(active.model), Tally(shadow.model))
        held.hours += 1
        held.both_flagged += all(f.flagged and f.status == "ok" for f in (active, shadow))
        for counts, figure in ((held.active, active), (held.shadow, shadow)):
            if figure.status == "ok":
                counts.answered += 1
                counts.flagged += figure.flagged
                counts.total_risk += figure.value or 0
