"""One module for each group of pages. Each lists its addresses in `ROUTES`."""
