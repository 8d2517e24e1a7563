"""Many models: tuning, the searches and the comparison."""
