"""Reads the files that `import` accepts: DSH's session logs, and JSON Lines."""
