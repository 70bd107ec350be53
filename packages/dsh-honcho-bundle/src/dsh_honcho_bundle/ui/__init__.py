"""The viewer: local web pages on the administration API. `server.serve` runs it."""
