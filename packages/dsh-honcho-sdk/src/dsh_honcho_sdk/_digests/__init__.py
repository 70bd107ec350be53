"""Digests: the user's own model turns each finished session into a few items."""
