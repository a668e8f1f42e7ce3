"""The PhysioNet 2019 sepsis challenge: one pipe-separated file per stay, one row per hour."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from operator import itemgetter
from pathlib import Path

from wardwatch.clinical.messages import Admit, Discharge, Observe, Rejection, Value
from wardwatch.formats.tables import read_rows
from wardwatch.formats.text import name_key
from wardwatch.simulator.archives import count_files, stay_files
from wardwatch.simulator.history import History, Outcome
from wardwatch.simulator.readings import read_text

ADMITTED = datetime(2000, 1, 1, tzinfo=UTC)  # the files have no calendar
LABEL_LEAD = timedelta(hours=6)  # SepsisLabel turns 1 this long before the onset
COLUMNS = {
    "HR": "heart_rate",
    "O2Sat": "spo2",
    "Temp": "temperature",
    "SBP": "sbp",
    "MAP": "map",
    "DBP": "dbp",
    "Resp": "resp_rate",
    "EtCO2": "etco2",
    "BaseExcess": "base_excess",
    "HCO3": "bicarbonate",
    "FiO2": "fio2",
    "pH": "ph",
    "PaCO2": "paco2",
    "SaO2": "sao2",
    "AST": "ast",
    "BUN": "bun",
    "Alkalinephos": "alp",
    "Calcium": "calcium",
    "Chloride": "chloride",
    "Creatinine": "creatinine",
    "Bilirubin_direct": "bilirubin_direct",
    "Glucose": "glucose",
    "Lactate": "lactate",
    "Magnesium": "magnesium",
    "Phosphate": "phosphate",
    "Potassium": "potassium",
    "Bilirubin_total": "bilirubin",
    "TroponinI": "troponin_i",
    "Hct": "haematocrit",
    "Hgb": "haemoglobin",
    "PTT": "aptt",
    "WBC": "wbc",
    "Fibrinogen": "fibrinogen",
    "Platelets": "platelets",
}
_CODES = {name_key(name): code for name, code in COLUMNS.items()}
_MISSING = frozenset(("NaN", "nan", "NAN", "NA", "N/A", ""))
_SEPTIC = frozenset(("1", "1.0", "true"))


def count(path: Path) -> int | None:
    return count_files(path, ".psv")


def read(path: Path) -> Iterator[History]:
    for file, content in stay_files(path, ".psv"):
        yield _read_stay(file, content)


def _read_stay(file: Path, content: bytes) -> History:
    history = History(file.stem, [])
    stay, messages = history.stay, history.messages
    place, rows = read_rows(file, content, ["ICULOS"])
    measured = [(place[name], code) for name, code in _CODES.items() if name in place]
    times = [_end_of_hour(row[place["iculos"]]) for row in rows]
    if None in times or not rows:
        reason = "the file has no rows" if not rows else "a row's ICULOS is not a number of hours"
        history.rejected += [Rejection(cause="malformed_time", reason=reason, stay=stay)] * max(
            times.count(None), 1
        )
    if not (timed := [(time, row) for time, row in zip(times, rows, strict=True) if time]):
        return history
    timed.sort(key=itemgetter(0))
    messages.append(_admission(stay, timed[0][0], {n: timed[0][1][i] for n, i in place.items()}))
    for time, row in timed:
        try:
            values = [Value(code, float(row[i])) for i, code in measured if row[i] not in _MISSING]
        except ValueError:
            cells = [(code, row[i]) for i, code in measured if row[i] not in _MISSING]
            values = [v for code, text in cells for v in read_text(history, time, code, text)]
        for value in values:
            if value.code == "fio2" and value.value <= 1:
                value.value = round(value.value * 100, 6)
            elif value.code == "calcium" and value.value < 2:  # hospital B mixes the two tests
                value.code = "calcium_ionised"
        if values:
            messages.append(Observe(stay=stay, time=time, values=values))
    messages.append(Discharge(stay=stay, time=timed[-1][0]))
    if (label := place.get("sepsislabel")) is not None:
        start = next((time for time, row in timed if row[label].lower() in _SEPTIC), None)
        history.outcomes.append(
            Outcome(stay, "sepsis", int(bool(start)), start and start + LABEL_LEAD)
        )
    return history


def _admission(stay: str, first_hour: datetime, cells: dict[str, str]) -> Admit:
    age, gender, medical, surgical, before = (
        _number(cells.get(name, "")) for name in ("age", "gender", "unit1", "unit2", "hospadmtime")
    )
    return Admit(
        stay=stay,
        time=ADMITTED,
        known=first_hour,  # a file may begin hours into the stay
        age=None if age is None else min(age, 90),
        age_capped=(age or 0) >= 90 or None,
        sex="U" if gender is None else "M" if gender else "F",
        ward="MICU" if medical else "SICU" if surgical else "ICU",
        hospital="B" if stay.startswith("p1") else "A",
        hospital_admitted=None if before is None else ADMITTED + timedelta(hours=before),
    )


@lru_cache(maxsize=1024)
def _end_of_hour(cell: str) -> datetime | None:
    hours = _number(cell)
    return None if hours is None or hours < 0 else ADMITTED + timedelta(hours=hours)


def _number(cell: str) -> float | None:
    try:
        return float(cell) if abs(float(cell)) < 1e5 else None
    except ValueError:
        return None
