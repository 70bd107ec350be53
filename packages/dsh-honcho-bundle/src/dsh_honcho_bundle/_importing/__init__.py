"""Reading history: DSH's session logs, and JSON Lines."""
