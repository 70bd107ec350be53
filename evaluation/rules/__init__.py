"""Fits and measures the classifier that finds the rules which the cues miss."""
