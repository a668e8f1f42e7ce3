"""Two published ways to forecast sepsis from the first day, set beside the rolling model."""
