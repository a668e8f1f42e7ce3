"""The runtime of a single server: the monitor in its own process, over SQLite files."""
