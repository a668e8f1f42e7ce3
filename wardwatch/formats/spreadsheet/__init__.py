"""A hospital's own export: long or wide, as CSV or Excel."""
