"""Comparisons of methods, judged by patient-grouped cross-validation. They need `[train]`."""
