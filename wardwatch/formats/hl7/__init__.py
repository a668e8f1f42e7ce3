"""HL7 v2: framing, syntax, the meaning of ADT and ORU messages, and acknowledgements."""
