"""What was measured: Observation resources."""

from functools import partial

from wardwatch.clinical.concepts import CONCEPTS
from wardwatch.clinical.messages import Rejection
from wardwatch.formats.coded import (
    Dialect,
    Meaning,
    Reported,
    add_result,
    answer_texts,
    unknown_code,
)
from wardwatch.formats.events import Event, Refused, ResultStatus, fingerprint
from wardwatch.formats.fhir.documents import MAX_DEPTH, Document, Item
from wardwatch.formats.fhir.patients import identify, visit_of
from wardwatch.formats.fhir.resources import Group, Observation, Resource, Valued
from wardwatch.formats.fhir.times import read_if_possible, read_time

_UCUM = "http://unitsofmeasure.org"
_STATUSES: dict[str, ResultStatus] = {
    **dict.fromkeys(("final", "unknown"), "final"),
    "preliminary": "preliminary",
    **dict.fromkeys(("amended", "corrected"), "corrected"),
    "entered-in-error": "retracted",
    "cancelled": "absent",
}


def observation_events(item: Item, document: Document, dialect: Dialect) -> list[Event]:
    observation, zone = item.read(Observation), dialect.timezone
    if observation.focus:
        raise Refused("nothing_to_use", "the observation is of something other than its subject")
    if observation.status == "registered":
        raise Refused("no_value", "the observation is only registered, and has no result yet")
    status = _STATUSES[observation.status]
    groups = _with_groups(item)
    subject = next(filter(None, (group.subject for group in groups)), None)
    issued = next(filter(None, (group.issued for group in groups)), "")
    known = [issued, item.updated] if status in ("corrected", "retracted") else [issued]
    event = Event(
        kind="results",
        id=fingerprint(item.id, item.raw),
        patient=identify(subject, item, document, dialect),
        visit=visit_of(observation.encounter, item, document),
        known=max(filter(None, (read_if_possible(text, zone) for text in known)), default=None),
    )
    name = _name(item, observation)
    parts = {
        "value": observation,
        **{f"component[{n}]": c for n, c in enumerate(observation.component)},
    }
    for field, part in parts.items():
        codes = part.code.codes or ((part.code.text,) if part.code.text else ())
        meaning = _meaning(codes, observation, dialect)
        has_value = _has_value(part)
        if meaning is None:
            if has_value and not dialect.dictionary.ignores(codes):
                event.rejected.append(unknown_code(codes, field))
        elif has_value or part is not observation or not observation.component:
            # A withdrawal's `issued` is not when the reading was taken.
            taken = _effective(groups, meaning) or ("" if status == "retracted" else issued)
            reported = Reported(
                meaning=meaning,
                status=status,
                texts=_texts(part, meaning),
                units=_units(part),
                when=partial(read_time, taken, zone),
                field=field,
                key=fingerprint(name, meaning.code if meaning.code.startswith("gcs") else ""),
                # A POST does not own its id: some senders use one for a whole series.
                scope="result" if item.replaces else "order",
            )
            add_result(event, reported)
    if not event.results and not event.rejected:
        reason = "the observation has no value of a known concept"
        event.rejected.append(Rejection(cause="nothing_to_use", reason=reason))
    return [event]


def _name(item: Item, observation: Observation) -> str:
    if not item.replaces and item.read(Resource).id is None and observation.identifier:
        first = observation.identifier[0]
        item.id = fingerprint(first.system, first.value) if first.value else item.id
    return item.id


def _with_groups(item: Item) -> list[Group]:
    """The observation itself, then the panel that lists it, then that panel's report."""
    chain = [item]
    while (above := chain[-1].group) is not None and len(chain) <= MAX_DEPTH:
        chain.append(above)
    return [link.read(Group) for link in chain]


def _effective(groups: list[Group], meaning: Meaning) -> str:
    """A collection counts at its end, and anything else at its start."""
    collected = meaning.code in CONCEPTS and CONCEPTS[meaning.code].kind == "amount"
    for group in groups:
        if text := group.effective_date_time or group.effective_instant:
            return text
        if (period := group.effective_period) and (period.start or period.end):
            return (collected and period.end) or period.start or period.end
    return ""


def _meaning(codes: tuple[str, ...], observation: Observation, dialect: Dialect) -> Meaning | None:
    meaning = dialect.dictionary.meaning(codes)
    # The vital signs profile gives oximetry the code of a blood gas.
    is_vital = any("vital-signs" in category.codes for category in observation.category)
    return Meaning("spo2", None) if is_vital and meaning and meaning.code == "sao2" else meaning


def _has_value(part: Valued) -> bool:
    return bool(_texts(part, Meaning("gcs", None)))


def _texts(part: Valued, meaning: Meaning) -> list[str]:
    if (quantity := part.value_quantity) and quantity.value is not None:
        return [f"{quantity.comparator or ''}{quantity.value!r}"]
    if answer := part.value_codeable_concept:
        labels = [answer.text, *(coding.display for coding in answer.coding)]
        ordinals = [
            repr(extension.value_decimal)
            for coding in answer.coding
            for extension in coding.extension
            if extension.url.endswith("/ordinalValue") and meaning.code.startswith("gcs")
        ]
        texts = answer_texts(meaning, [*ordinals, *answer.codes], labels)
        return [text for text in texts if text]
    if part.value_range or part.value_ratio or part.value_sampled_data:
        return ["(a range, ratio or waveform)"]
    simple = (part.value_integer, part.value_boolean, part.value_string)
    return [str(value) for value in simple if value not in (None, "")]


def _units(part: Valued) -> list[str]:
    """A UCUM code is the unit. Otherwise the text for display is the best there is."""
    quantity = part.value_quantity
    if quantity is None:
        return []
    if quantity.code and quantity.system == _UCUM:
        return [quantity.code]
    code = "" if quantity.system and quantity.unit else quantity.code
    return [unit for unit in (code, quantity.unit) if unit]
