import tomllib

import msgspec
import pytest

from wardwatch.stream.rules import Rulebook


def read(text):
    return msgspec.convert(tomllib.loads(text), Rulebook)


def test_a_ward_refines_the_hospital_which_refines_the_defaults():
    book = read("[rules.limits]\nspo2_low = 90\n[wards.A]\nlimits.sbp_low = 85\nnews2_high = 8")
    ward, elsewhere = book.for_ward("A"), book.for_ward("B")
    assert [ward.limits[kind] for kind in ("spo2_low", "sbp_low", "map_low")] == [90, 85, 60]
    assert (ward.news2_high, elsewhere.news2_high, elsewhere.limits["sbp_low"]) == (8, 7, 90)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("[rules]\nshadw = true", "shadw"),
        ("[rules]\nshadow = 'yes'", "shadow"),
        ("[wards.A.limits]\nspo2_lo = 90", r"wards\.A.*limits\.spo2_lo\b"),
        ("[rules.limits]\nspo2_low = 900", r"limits\.spo2_low"),
        ("[rules.limits]\nspo2_low = nan", r"limits\.spo2_low"),
        ("[rules.limits]\nheart_rate_low = 140", r"limits\.heart_rate_low"),
        ("[rules]\nnews2_medium = 6\n[wards.A]\nnews2_high = 5", r"wards\.A.*news2_medium"),
        ("[rules]\noff = ['sepsys']", "sepsys"),
        ("[rules.escalate_minutes]\nhigh = -1", "escalate_minutes"),
    ],
)
def test_a_bad_file_is_refused_naming_the_key(text, named):
    with pytest.raises(msgspec.ValidationError, match=named):
        read(text)
