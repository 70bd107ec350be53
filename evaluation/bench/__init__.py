"""Measures recall beside mem0 and plain BM25: `python -m evaluation.bench --help`."""
