"""Units as people and machines spell them, and as a nurse reads them."""

import re
from functools import lru_cache

_SPELLINGS = {
    "/min": "bpm 1/min beats/min breaths/min insp/min br/min {beats}/min {beat}/min "
    "{breaths}/min {breath}/min beats/minute breaths/minute permin 264864 264928",
    "%": "percent 262688",
    "1": "fraction {score} score points {inr} ratio [ph] ph units 262656",
    "Cel": "c °c ℃ degc celsius 268192",
    "[degF]": "f °f ℉ degf fahrenheit 266560",
    "mm[Hg]": "mmhg torr 266016",
    "kPa": "265987",
    "L/min": "lpm liters/min litres/min 265216",
    "mg/dL": "264274",
    "kg": "263875",
    "cm": "263441",
    "[lb_av]": "lb lbs",
    "[in_i]": "in inch inches",
    "U/L": "iu/l [iu]/l units/l",
    "10*3/uL": "10*9/l 10^9/l 10e9/l x10^9/l x10*9/l 10^3/ul x10^3/ul x10*3/ul x10e3/ul "
    "k/ul k/mcl k/mm3 10*3/mm3 /nl giga.l-1 giga/l",
    "/uL": "/mm3 cells/ul {cells}/ul",
    "ug/kg/min": "mcg/kg/min",
    "s": "sec secs seconds",
}
_KEYS = {
    spelling: unit.lower()
    for unit, spellings in _SPELLINGS.items()
    for spelling in spellings.split()
}
_READABLE = {
    "Cel": "°C",
    "mm[Hg]": "mmHg",
    "10*3/uL": "×10⁹/L",
    "ug/kg/min": "µg/kg/min",
    "1": "",
    "{score}": "",
    "{INR}": "",
    "[pH]": "",
}


@lru_cache(maxsize=1024)
def unit_key(spelling: str) -> str:
    """The same text for every spelling of a unit.

    >>> unit_key("mm Hg") == unit_key("mm[Hg]")
    True
    """
    plain = re.sub(r"\s", "", spelling).casefold().replace("\N{GREEK SMALL LETTER MU}", "u")
    return _KEYS.get(plain, plain)


def readable(unit: str) -> str:
    """A UCUM unit as it is written on a chart."""
    return _READABLE.get(unit, unit)
