"""Benchmarks and campaigns. Run one with `python -m evaluation.NAME`."""
