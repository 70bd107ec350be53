"""The local store: one SQLite file that any number of processes share."""
