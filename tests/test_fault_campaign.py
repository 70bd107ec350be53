import sys

import pytest


@pytest.mark.skipif(sys.platform == "win32", reason="The full disk is a POSIX resource limit.")
async def test_no_acknowledged_turn_is_lost_reordered_or_stored_twice(tmp_path):
    from evaluation.faults import campaign

    outcome = await campaign.run(tmp_path, turns=400, seed=1)
    assert outcome.is_clean, outcome
    assert outcome.acknowledged == 400
    assert outcome.faults["kill -9"] >= 4
    assert outcome.faults["damaged file"]
