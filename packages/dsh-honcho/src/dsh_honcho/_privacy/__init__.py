"""Keeps secrets, `<private>` parts and off-the-record turns out of memory."""
