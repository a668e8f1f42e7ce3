from datetime import UTC, datetime, timedelta

from wardwatch.clinical.messages import Correct, Correction, Observe, Value
from wardwatch.stream.corrections import fill_was

DRAWN = datetime(2027, 1, 1, tzinfo=UTC)


def potassium(value, stay="s", time=DRAWN):
    return Observe(stay=stay, time=time, values=[Value("potassium", value)])


def correction(value, was=None, id=None):
    return Correct(stay="s", time=DRAWN, id=id, values=[Correction("potassium", value, was=was)])


def test_only_the_same_stay_and_time_count():
    others = [potassium(3, stay="t"), potassium(5, time=DRAWN + timedelta(microseconds=1))]
    assert fill_was(correction(4.1), [potassium(6.8), *others]) == correction(4.1, was=6.8)


def test_the_senders_value_stands_only_where_the_log_has_none():
    assert fill_was(correction(4.1, was=7), []) == correction(4.1, was=7)
    assert fill_was(correction(4.1, was=7), [potassium(6.8)]) == correction(4.1, was=6.8)


def test_a_second_correction_corrects_the_first_even_if_the_reading_was_sent_again():
    log = [potassium(6.8), correction(4.1, was=6.8), potassium(6.8)]
    assert fill_was(correction(4.4), log) == correction(4.4, was=4.1)


def test_a_correction_sent_again_is_identical_to_the_logged_one():
    first = correction(4.1, was=6.8, id="c1")
    log = [potassium(6.8), first, correction(4.4, was=4.1, id="c2")]
    assert fill_was(correction(4.1, id="c1"), log) == first
