"""Models change under open stays."""

import pytest
from msgspec.structs import replace

from tests.support.bedside import Bedside, at, course, shipped
from tests.support.candidate import candidate_bundle
from wardwatch.clinical.messages import Explain, Tick
from wardwatch.models.recalibration import adjusted
from wardwatch.stream.deployment import build
from wardwatch.stream.records import Bed

*STAY, _ = course(3, hours=20)
HALF = len(STAY) // 2


@pytest.fixture(scope="module")
def models():
    bundle = candidate_bundle()
    return shipped()[0], build(bundle, bundle.manifest.profiles["default"])


def through(forecasters, messages=STAY):
    bedside = Bedside(forecasters)
    bedside.send(*messages)
    return bedside


def tick(bedside):
    bedside.send(Tick(time=at(0)), received=0)


def test_a_shadow_changes_nothing_that_the_ward_is_told(models):
    active, candidate = models
    alone, beside = through([active]), through([active], STAY[:HALF])
    beside.monitor.use([active, candidate.in_shadow()])
    tick(beside)
    beside.send(*STAY[HALF:])
    assert alone.alerts("sepsis") and beside.alerts() == alone.alerts()
    assert replace(beside.bed(), version=0) == replace(alone.bed(), version=0)
    assert [hour.figures for hour in beside.hours()] == [hour.figures for hour in alone.hours()]
    assert not any(candidate.version in repr(r) for r in beside.published if isinstance(r, Bed))
    (explained,) = beside.send(Explain(stay="s", time=at(0))).explained
    assert [each.model for each in explained.explanations] == [active.version]
    # It learnt the hours that it missed from the ring.
    assert beside.hours()[-1].shadows == {
        "sepsis_6h": through([candidate]).hours()[-1].figures["sepsis_6h"]
    }


def test_promotion_and_roll_back_keep_memory_older_than_the_ring(models):
    active, candidate = models
    *stay, _ = course(3, hours=70)
    bedside = through([active, candidate.in_shadow()], stay[:-4])
    for now, unseen, upto in ((candidate, active, -2), (active, candidate, len(stay))):
        bedside.monitor.use([now, unseen.in_shadow()])
        bedside.send(*stay[:upto][-2:])
        assert bedside.bed().figures == through([now], stay[:upto]).bed().figures


def test_a_model_put_straight_into_use_learns_before_it_speaks(models):
    active, candidate = models
    bedside = through([active], STAY[:-1])
    bedside.monitor.use([candidate])
    assert bedside.bed().figures["sepsis_6h"].status == "insufficient_data"
    bedside.send(STAY[-1])
    assert bedside.bed().figures == through([candidate]).bed().figures
    assert bedside.monitor.take_unsaved() == {"s"}


def test_a_recalibration_shows_at_once(models):
    bundle = candidate_bundle()
    mended = build(bundle, adjusted(bundle.manifest.profiles["default"], 0.8, 0.3))
    bedside = through([models[1]])
    bedside.monitor.use([mended])
    assert bedside.figures() == pytest.approx(through([mended]).figures(), abs=2e-6)


def test_a_broken_shadow_troubles_nobody(models):
    broken = models[1].in_shadow()
    broken.predict = lambda frame, memory: 1 / 0
    bedside = Bedside([models[0], broken])
    assert not bedside.send(*STAY).faults
    assert bedside.hours()[-1].shadows["sepsis_6h"].status == "insufficient_data"
