"""Labels in hindsight, training runs, reports and benchmarks."""
