"""Fits the weights of the ranker: `python -m evaluation.fit --help`."""
