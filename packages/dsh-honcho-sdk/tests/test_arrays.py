import numpy as np
import pytest

from dsh_honcho_sdk._search.arrays import highest


@pytest.mark.parametrize("dtype", [np.uint16, np.int64, np.float32])
@pytest.mark.parametrize("share_scored", [0, 0.01, 0.3, 1])
def test_the_highest_scores_are_those_that_a_full_sort_finds(dtype, share_scored):
    rng = np.random.default_rng(0)
    for size in (0, 1, 31, 32, 33, 1000, 5003):
        scores = (rng.integers(1, 50, size) * (rng.random(size) < share_scored)).astype(dtype)
        ranked = sorted(np.flatnonzero(scores).tolist(), key=lambda at: (scores[at], at))
        assert highest(scores, 8).tolist() == ranked[-8:]
