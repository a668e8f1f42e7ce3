from datetime import timedelta

from fhir.resources.R4B.riskassessment import RiskAssessment

from tests.support.hl7 import NOW
from wardwatch.formats.fhir.risk import of_bed
from wardwatch.stream.records import Bed, Figure


def assess(**figures):
    bed = Bed(stay="a/b", time=NOW, version=1, admitted=NOW, patient="12", figures=figures)
    return RiskAssessment.model_validate(of_bed(bed, "p"))


def test_a_probability_is_a_percentage_with_its_horizon():
    assessment = assess(sepsis_6h=Figure(0.23, "ok", True, model="1"), news2=Figure(5, "ok", True))
    (prediction,) = assessment.prediction
    assert (assessment.status, assessment.subject.reference) == ("final", "Patient/p")
    assert prediction.probabilityDecimal == 23
    assert prediction.whenPeriod.end == NOW + timedelta(hours=6)


def test_missing_data_does_not_read_as_low_risk():
    assessment = assess(sepsis_6h=Figure(0.001, "stale", False, model="1"))
    assert (assessment.status, assessment.prediction[0].probabilityDecimal) == ("registered", None)
    assert "too old" in assessment.prediction[0].rationale
