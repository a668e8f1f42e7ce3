"""FHIR R4: resources in, as events; forecasts and alerts out, as RiskAssessment."""
