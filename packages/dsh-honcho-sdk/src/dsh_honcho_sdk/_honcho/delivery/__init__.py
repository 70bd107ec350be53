"""Delivers the outbox to Honcho, at least once and in order."""
