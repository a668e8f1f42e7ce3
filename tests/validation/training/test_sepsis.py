from tests.support.sepsis import run_on, unit
from wardwatch.models.bundle import Bundle
from wardwatch.validation.training import sepsis, sepsis_report


def test_by_default_a_bundle_is_trained_and_tested_through_the_monitor(tmp_path):
    sepsis.train(run_on(unit(300, 27, 30), tmp_path))
    figures = Bundle.read(tmp_path).manifest.figures
    assert figures["parts"][sepsis_report.SHIPPED]["time_matched_auroc"] > 0.8
    assert (tmp_path / "roster.bin").stat().st_size
