"""HL7 v2 messages, written by hand and so independently of the parser."""

import itertools
from datetime import UTC, datetime, timedelta

from wardwatch.formats.coded import Dialect
from wardwatch.formats.hl7.reader import read_events
from wardwatch.formats.hl7.syntax import parse

NOW = datetime.now(UTC).replace(microsecond=0)
HEART_RATE, POTASSIUM, LACTATE = "8867-4^HR^LN", "2823-3^K^LN", "2524-7^Lactate^LN"

_control_ids = itertools.count(1)


def at(minutes=0):
    return NOW + timedelta(minutes=minutes)


def stamp(time):
    """Minutes from now, or a timestamp as it stands."""
    return time if isinstance(time, str) else f"{at(time):%Y%m%d%H%M%S%z}"


def segment(name, **fields):
    """segment("PV1", f2="I") sets PV1-2."""
    given = {int(key[1:]): str(value) for key, value in fields.items()}
    return "|".join([name, *(given.get(n, "") for n in range(1, max(given, default=0) + 1))])


def message(kind, *segments, sent=0, control=None, sender="LAB", processing="P", modes="|"):
    control = control or f"c{next(_control_ids)}"
    header = f"MSH|^~\\&|{sender}|HOSP|WW|ICU|{stamp(sent)}||{kind}|{control}|{processing}|2.5.1"
    return "\r".join([f"{header}|||{modes}", *segments])


def pid(patient, name="Synthetic^07", born="19550301", sex="F"):
    identifier = patient if "^" in patient or not patient else f"{patient}^^^HOSP^MR"
    return segment("PID", f1=1, f3=identifier, f5=name, f7=born, f8=sex)


def pv1(visit="", bed="", setting="I", **fields):
    return segment("PV1", f1=1, f2=setting, f3=bed, f19=visit, **fields)


def adt(trigger, patient, visit="", bed="", time=0, setting="I", person=None, more=(), **header):
    event = segment("EVN", f1=trigger, f2=stamp(time))
    who, where = pid(patient, **person or {}), pv1(visit, bed, setting)
    return message(f"ADT^{trigger}", event, who, where, *more, **{"sent": time, **header})


def merge(survivor, retired, time=0):
    return adt("A40", survivor, time=time, more=[f"MRG|{retired}^^^HOSP^MR"])


def obx(code, value, unit="", status="F", time="", kind="NM"):
    return segment("OBX", f1=1, f2=kind, f3=code, f5=value, f6=unit, f11=status, f14=stamp(time))


def oru(patient, *results, time=0, order="", reported="", visit=None, **header):
    order = order or f"order-{next(_control_ids)}"
    request = segment("OBR", f1=1, f3=order, f4="panel", f7=stamp(time), f22=stamp(reported))
    return message("ORU^R01", pid(patient), *[visit] * bool(visit), request, *results, **header)


def events(text, near=None, **dialect):
    return read_events(parse(text.encode()), Dialect(**dialect), near)
