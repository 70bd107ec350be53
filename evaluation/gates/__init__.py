"""The deterministic evaluation: synthetic cases, and the gates that a release must pass."""
