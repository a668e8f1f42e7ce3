"""Trials of the Kafka runtime on a real broker, with real workers."""
