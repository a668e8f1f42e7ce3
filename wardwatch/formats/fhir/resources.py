"""The parts of FHIR R4 resources that the monitor reads. Other elements are passed over."""

from typing import Annotated, Literal

from msgspec import Meta, Raw, Struct

from wardwatch.clinical.messages import Comparator, Key

MAX_ENTRIES = 100_000  # in one bundle
_Few = Meta(max_length=100)


class Element(Struct, rename="camel"):
    """FHIR names its elements in camel case."""


class Extension(Element):
    url: str = ""
    value_decimal: float | None = None


class Coding(Element):
    system: str = ""
    code: str = ""
    display: str = ""
    extension: list[Extension] = []


class CodeableConcept(Element):
    coding: Annotated[list[Coding], _Few] = []
    text: str = ""

    @property
    def codes(self) -> tuple[str, ...]:
        return tuple(coding.code for coding in self.coding if coding.code)


class Identifier(Element):
    system: Annotated[str, Meta(max_length=200)] = ""
    value: Annotated[str, Meta(max_length=200)] = ""
    type: CodeableConcept | None = None


class Reference(Element):
    reference: Annotated[str, Meta(max_length=1000)] = ""
    identifier: Identifier | None = None
    type: str = ""
    display: str = ""


class Period(Element):
    start: str = ""
    end: str = ""


class Quantity(Element):
    value: float | None = None
    comparator: Comparator | None = None
    unit: str = ""
    system: str = ""
    code: str = ""


class Stamp(Element):
    last_updated: str = ""


class Resource(Element):
    resource_type: Key
    id: Key | None = None
    meta: Stamp | None = None
    modifier_extension: list[Raw] = []
    contained: Annotated[list[Raw], Meta(max_length=1000)] = []


class Valued(Element):
    code: CodeableConcept
    value_quantity: Quantity | None = None
    value_codeable_concept: CodeableConcept | None = None
    value_integer: int | None = None
    value_string: str | None = None
    value_boolean: bool | None = None
    value_range: Raw = Raw()
    value_ratio: Raw = Raw()
    value_sampled_data: Raw = Raw()


class Observation(Valued, kw_only=True):
    status: Literal[
        "registered",
        "preliminary",
        "final",
        "amended",
        "corrected",
        "cancelled",
        "entered-in-error",
        "unknown",
    ]
    identifier: list[Identifier] = []
    category: list[CodeableConcept] = []
    encounter: Reference | None = None
    focus: list[Reference] = []
    component: Annotated[list[Valued], Meta(max_length=1000)] = []


class Group(Element):
    """An observation's subject and times, which it may leave to its panel or report."""

    subject: Reference | None = None
    effective_date_time: str = ""
    effective_instant: str = ""
    effective_period: Period | None = None
    issued: str = ""
    result: list[Reference] = []
    has_member: list[Reference] = []


class HumanName(Element):
    use: str = ""
    text: str = ""
    family: str = ""
    given: list[str | None] = []


class Link(Element):
    other: Reference
    type: str


class Patient(Element):
    identifier: Annotated[list[Identifier], _Few] = []
    name: list[HumanName] = []
    gender: str = ""
    birth_date: str = ""
    link: Annotated[list[Link], _Few] = []


class Whereabouts(Element):
    location: Reference
    status: str = ""
    physical_type: CodeableConcept | None = None
    period: Period | None = None


class Encounter(Element, rename={"kind": "class"}):
    status: Literal[
        "planned",
        "arrived",
        "triaged",
        "in-progress",
        "onleave",
        "finished",
        "cancelled",
        "entered-in-error",
        "unknown",
    ]
    kind: Coding | None = None
    identifier: Annotated[list[Identifier], _Few] = []
    subject: Reference | None = None
    period: Period | None = None
    location: list[Whereabouts] = []


class Request(Element):
    method: str = "POST"
    url: str = ""


class Entry(Element):
    full_url: str = ""
    resource: Raw = Raw()
    request: Request | None = None


class Bundle(Element):
    type: str = "collection"
    entry: Annotated[list[Entry], Meta(max_length=MAX_ENTRIES)] = []
