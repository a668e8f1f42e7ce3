"""HL7 v2, FHIR and spreadsheets, to and from messages."""
