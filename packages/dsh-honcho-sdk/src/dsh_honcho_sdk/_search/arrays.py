"""What the modules of search share for their work with numpy arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def padded(column: Array, size: int) -> Array:
    """Return `column` with zeros appended to make it at least `size` long."""
    missing = size - len(column)
    return np.concatenate((column, np.zeros(missing, column.dtype))) if missing > 0 else column
