"""Each module here has a list `CASES` of `benchmarks.case.Case`."""
