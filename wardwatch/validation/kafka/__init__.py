"""A real broker on this machine, and trials of the Kafka runtime on it."""
