import pytest

from wardwatch.stream.clock import Clock

NOON = 1_800_000_000.0


class Machine:
    def __init__(self, not_before=0.0):
        self.system, self.steady = NOON, 0.0
        self.clock = Clock(not_before, lambda: self.system, lambda: self.steady)

    def after(self, seconds, step=0.0):
        self.system += seconds + step
        self.steady += seconds
        return self.clock.now() - NOON


def test_it_is_the_system_clock_until_that_steps():
    machine = Machine()
    assert [machine.after(1), machine.after(60, step=0.5)] == [1, 61.5]
    assert machine.clock.problems == []


def test_after_a_step_back_time_still_passes_and_the_clocks_meet_again():
    machine = Machine()
    assert machine.after(10, step=-3600) == 5
    assert machine.after(600) == 305
    assert "went back" in machine.clock.problems[0]
    assert machine.after(7200) == machine.system - NOON
    machine.after(601)
    assert machine.clock.problems == []


def test_a_step_forward_is_followed_and_reported():
    machine = Machine()
    assert machine.after(1, step=3600) == 3601
    assert "stepped forward" in machine.clock.problems[0]


def test_a_wild_leap_and_its_correction_leave_no_mark():
    machine, year = Machine(), 365 * 86_400
    assert machine.after(1, step=year) == 1
    assert "over a day ahead" in machine.clock.problems[0]
    assert machine.after(1, step=-year) == 2


def test_it_never_starts_before_the_end_of_the_log():
    assert Machine(not_before=NOON + 100).after(2) == pytest.approx(101)
