"""Text analysis: how a text becomes passages and search terms. It uses no other layer."""
