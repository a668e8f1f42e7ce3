"""The monitor and the runtimes that feed it."""
