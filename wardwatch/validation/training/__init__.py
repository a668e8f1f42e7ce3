"""Training runs, and the parts that they share. Importing any of it needs `[train]`."""
