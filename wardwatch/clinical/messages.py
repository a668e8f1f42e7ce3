"""Everything that can be written on a stay's log.

`time` is when a thing happened. `known` is when the system learnt of it: a live stay takes that
from the arrival, and a simulated one from this field, or else from `time`.
"""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

MAX_VALUES = 1000  # in one message

Time = Annotated[datetime, Meta(tz=True)]
Key = Annotated[str, Meta(min_length=1, max_length=200)]
Text = Annotated[str, Meta(max_length=500)]
Comparator = Literal["<", "<=", ">=", ">"]
ActionReason = Literal[
    "assessing", "treating", "doctor_informed", "expected_for_patient", "artefact", "other"
]


class Value(Struct, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """One reading. With a comparator, the number is a bound."""

    code: Key
    value: float
    unit: Text | None = None
    comparator: Comparator | None = None


class Correction(Struct, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """The right value of an earlier reading, or null to retract it."""

    code: Key
    value: float | None
    unit: Text | None = None
    comparator: Comparator | None = None
    was: float | None = None  # needed only once the wrong reading has left the monitor's state


class StayMessage(Struct, tag_field="type", kw_only=True, omit_defaults=True, gc=False):
    stay: Key
    time: Time
    known: Time | None = None
    id: Key | None = None


class Details(StayMessage, kw_only=True):
    """What is known of the patient. A field left out stays as it was."""

    patient: Text | None = None
    name: Text | None = None
    ward: Text | None = None
    bed: Text | None = None
    age: Annotated[float, Meta(ge=0, le=130)] | None = None
    age_capped: bool | None = None  # the source hides ages above this one
    sex: Literal["F", "M", "U"] | None = None
    race: Text | None = None
    hospital: Text | None = None
    hospital_admitted: Time | None = None
    pneumonia: bool | None = None
    elixhauser: float | None = None  # van Walraven's weights, from earlier admissions only
    charlson: float | None = None
    spo2_scale: Literal[1, 2] | None = None
    known_sepsis: bool | None = None
    comfort_care: bool | None = None


class Admit(Details, tag="admit", kw_only=True):
    simulated: bool = False  # the sender supplies the clock
    reopen: bool = False  # cancels this stay's discharge


class Update(Details, tag="update", kw_only=True):
    actor: Text | None = None  # with an actor, the change goes in the audit trail


class Transfer(StayMessage, tag="transfer", kw_only=True):
    ward: Text | None = None
    bed: Text | None = None


class Discharge(StayMessage, tag="discharge", kw_only=True):
    reason: Literal["discharged", "cancelled", "merged"] = "discharged"


class Observe(StayMessage, tag="observe", kw_only=True):
    """Readings taken at `time`. Treatments are concepts too, such as `vasopressor` 1 or 0."""

    values: Annotated[list[Value], Meta(max_length=MAX_VALUES)]


class Correct(StayMessage, tag="correct", kw_only=True):
    """Replaces or retracts the readings of these codes that were taken at `time`."""

    values: Annotated[list[Correction], Meta(max_length=MAX_VALUES)]
    reason: Text | None = None


class Act(StayMessage, tag="act", kw_only=True):
    """Someone's answer to an alert."""

    alert: Key
    action: Literal["acknowledge", "snooze"]
    actor: Key
    reason: ActionReason
    note: Text | None = None
    until: Time | None = None  # when a snooze ends
    seq: int | None = None  # the alert as the actor saw it; refused if it has since got worse


class Explain(StayMessage, tag="explain", kw_only=True):
    """Asks for the reasons behind the stay's forecasts. It changes nothing."""


class Tick(Struct, tag_field="type", tag="tick", kw_only=True, omit_defaults=True, gc=False):
    """Time has passed: for one simulated stay or, with none named, for every live one."""

    time: Time
    stay: Key | None = None


Message = Admit | Update | Transfer | Discharge | Observe | Correct | Act | Explain | Tick


class Rejection(Struct, tag_field="type", tag="rejection", kw_only=True, omit_defaults=True):
    """A message or a single value that was set aside."""

    cause: str  # a fixed word such as `unknown_code`: safe in logs and metrics
    reason: str
    stay: str | None = None
    time: datetime | None = None
    code: str | None = None
    value: str | None = None
    field: str | None = None  # such as `values[2].unit`
    index: int | None = None  # the message's place in its request or file, from 0
    message: str | None = None  # the message's id
    partition: int | None = None  # with `offset`, where in the log; set by the monitor
    offset: int | None = None
