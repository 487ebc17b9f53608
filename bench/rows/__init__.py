"""Each module here is imported, and its @row functions join the benchmark."""
