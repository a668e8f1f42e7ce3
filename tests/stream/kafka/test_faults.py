"""Every fault once, under load. `wardwatch kafka faults` runs many, at random."""

from datetime import UTC, datetime

import pytest
from msgspec.structs import replace

from wardwatch.stream.records import Hour
from wardwatch.validation.kafka.comparison import differences_between
from wardwatch.validation.kafka.faults import Trial
from wardwatch.validation.kafka.rig import Rig


@pytest.mark.kafka
@pytest.mark.timeout(900)
def test_alerts_and_final_states_equal_the_embedded_runtimes_through_every_fault(broker, tmp_path):
    with Rig(broker, tmp_path, partitions=6) as rig, Trial(rig, rate=150, beds=16) as trial:
        for fault in (
            trial.write_undecodable,
            trial.kill_a_worker,
            trial.join_and_leave,
            trial.freeze_a_worker,
            lambda: trial.refuse_output("alerts"),
            trial.restart_the_broker,
        ):
            rig.drained()
            fault()
        verdict = trial.verdict()
    assert verdict.differences == []
    assert verdict.alerts > 20
    assert verdict.discharged > 0
    assert verdict.open_stays > 0


def test_the_comparison_allows_copies_and_nothing_else():
    hour = Hour(stay="a", time=datetime.now(UTC), hour=1, values={"heart_rate": 80.0})
    other = replace(hour, values={"heart_rate": 80.01})
    assert not list(differences_between([hour], [hour, hour]))
    for found in ([], [hour, other], [hour, replace(hour, hour=2)]):
        assert len(list(differences_between([hour], found))) == 1
