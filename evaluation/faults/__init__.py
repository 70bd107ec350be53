"""Tests delivery under crashes and outages: `python -m evaluation.faults --help`."""
