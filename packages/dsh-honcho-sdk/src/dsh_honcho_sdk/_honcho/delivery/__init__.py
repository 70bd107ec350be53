"""Getting what was written to Honcho, at least once and in order."""
