"""The PhysioNet 2019 sepsis challenge: one pipe-separated file per stay, one row per hour."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

from wardwatch.clinical.messages import Admit, Discharge, Message, Observe, Value
from wardwatch.errors import WardwatchError
from wardwatch.simulator.archives import count_files, stay_files
from wardwatch.simulator.history import History, Outcome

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


def count(path: Path) -> int | None:
    return count_files(path, ".psv")


def read(path: Path) -> Iterator[History]:
    for file, content in stay_files(path, ".psv"):
        try:
            yield _read_stay(file, content.decode("utf-8-sig"))
        except (ValueError, KeyError, IndexError) as error:
            raise WardwatchError(f"{file} is not a PhysioNet 2019 file: {error!r}") from None


def _read_stay(file: Path, text: str) -> History:
    stay = file.stem
    header, *rows = (line.split("|") for line in text.split())
    place = {name: position for position, name in enumerate(header)}
    measured = [(place[name], code) for name, code in COLUMNS.items() if name in place]
    times = [ADMITTED + timedelta(0, 3600 * int(row[place["ICULOS"]])) for row in rows]
    first = {name: float(cell) for name, cell in zip(header, rows[0], strict=True) if cell != "NaN"}
    before = first.get("HospAdmTime")
    messages: list[Message] = [
        Admit(
            stay=stay,
            time=ADMITTED,
            known=times[0],  # a file may begin hours into the stay
            age=min(first["Age"], 90) if "Age" in first else None,
            age_capped=first.get("Age", 0) >= 90 or None,
            sex="U" if "Gender" not in first else "M" if first["Gender"] else "F",
            ward="MICU" if first.get("Unit1") else "SICU" if first.get("Unit2") else "ICU",
            hospital="B" if stay.startswith("p1") else "A",
            hospital_admitted=None if before is None else ADMITTED + timedelta(hours=before),
        )
    ]
    for time, row in zip(times, rows, strict=True):
        values = [Value(code, float(row[i])) for i, code in measured if row[i] != "NaN"]
        for value in values:
            if value.code == "fio2" and value.value <= 1:
                value.value = round(value.value * 100, 6)
            elif value.code == "calcium" and value.value < 2:  # hospital B mixes the two tests
                value.code = "calcium_ionised"
        if values:
            messages.append(Observe(stay=stay, time=time, values=values))
    messages.append(Discharge(stay=stay, time=times[-1]))
    if "SepsisLabel" not in place:
        return History(stay, messages)
    labelled = (t for t, row in zip(times, rows, strict=True) if row[place["SepsisLabel"]] == "1")
    start = next(labelled, None)
    sepsis = Outcome(stay, "sepsis", 1, start + LABEL_LEAD) if start else Outcome(stay, "sepsis", 0)
    return History(stay, messages, [sepsis])
