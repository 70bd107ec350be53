"""Measurements of the product, with one folder for each purpose.

bench       The quality and speed of search, compared with mem0 and plain BM25.
costs       The time that artifacts, delivery to Honcho, the commands and the MCP server take.
faults      Whether crashes and outages lose, repeat or reorder turns.
fit         Fitting the weights of search.
gates       The deterministic checks that a release must pass.
histories   The labelled histories that `bench` and `fit` search.
live        The checks of `gates`, against a real Honcho.
redaction   A review of what the sanitizer redacts in a folder of texts.
rules       Labelled sentences, and fitting the classifier that finds rules.
sessions    Recall on real coding sessions, compared with mem0, and fitting its weights.

`uv run nox --list` shows the sessions that run them.
"""
