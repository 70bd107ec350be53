"""Finds and reads what `import` accepts. `formats` lists the readers, and `source` their types."""
