"""What scripts/bench runs, compares and reports with."""
