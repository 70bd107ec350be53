"""Measures recall on real coding sessions, and fits its weights. See docs/performance.md."""
