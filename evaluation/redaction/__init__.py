"""Lists what the sanitizer redacts in a folder of texts, and what it seems to miss."""
