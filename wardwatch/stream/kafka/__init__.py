"""The monitor on Apache Kafka: workers that run it, and the runtime that servers reach them by."""
