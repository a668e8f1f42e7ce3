"""Messages, concepts, units and bedside scores."""
