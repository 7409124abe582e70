"""One module for each operator. Each has `cases()`, which yields `operators.contest.Case`."""
