"""Automatic recall: which past exchanges a prompt gets, and which parts of them."""
