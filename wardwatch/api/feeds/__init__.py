"""Live HL7 v2 and FHIR: the listeners, and the reception desk that they share."""
