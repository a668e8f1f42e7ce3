"""Whether the models are still right for this hospital, and changing them while it runs."""
