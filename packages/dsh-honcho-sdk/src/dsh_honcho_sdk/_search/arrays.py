"""Helpers for numpy arrays, shared by the search modules."""

import numpy as np

from dsh_honcho_sdk._store.segment_format import Array

__all__ = ["Array", "padded"]


def padded(column: Array, size: int) -> Array:
    """Return `column` with zeros appended to make it at least `size` long."""
    missing = size - len(column)
    return np.concatenate((column, np.zeros(missing, column.dtype))) if missing > 0 else column
