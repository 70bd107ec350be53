"""Decides which project a folder belongs to. `resolver.Projects` is the entry point."""
