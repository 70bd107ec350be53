"""Talking to Honcho: requests, its message format, and reading from it."""
