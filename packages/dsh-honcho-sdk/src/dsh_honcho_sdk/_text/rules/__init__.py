"""Finds standing instructions in what the user has typed, and compares them."""
