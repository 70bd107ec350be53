"""Benchmarks of single features. Run one with `python -m evaluation.costs.NAME`."""
