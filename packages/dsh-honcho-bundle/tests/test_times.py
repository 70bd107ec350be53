"""The spellings of an imported row's time."""

from datetime import UTC, datetime

import pytest

from dsh_honcho_bundle._importing.times import parse_row_time

MOMENT = datetime(2026, 3, 25, 14, 30, tzinfo=UTC)


@pytest.mark.parametrize(
    "value",
    [
        "2026-03-25T14:30:00Z",
        "2026-03-25t14:30:00z",
        " 2026-03-25 22:30+08:00 ",
        "2026-03-25 14:30:00 UTC",
        "2026-03-25 09:30:00 -0500",
        "Wed, 25 Mar 2026 14:30:00 GMT",
        "Wed Mar 25 2026 15:30:00 GMT+0100 (Central European Standard Time)",
        1774449000,
        1774449000.0,
        "1774449000000",
        1774449000 * 10**9,
    ],
)
def test_a_time_with_a_zone(value):
    assert parse_row_time(value) == MOMENT


@pytest.mark.parametrize(
    "value",
    [
        "2026/3/25 14:30",
        "March 25, 2026 2:30 PM",
        "25.03.2026 14:30",
        "3/25/2026 2:30:00 PM",
        "2026年3月25日 14:30",
        20260325143000,
    ],
)
def test_a_time_without_a_zone(value):
    assert parse_row_time(value) == MOMENT.replace(tzinfo=None)


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("03/05/2026", "ambiguous"),
        ("25-03-26", "ambiguous"),
        ("2026-03-25 14:30 CST", "time zone"),
        ("March 25", "whole date"),
        ("14:30", "whole date"),
        (46106, "whole date"),
        (True, "whole date"),
        (float("nan"), "whole date"),
        ("0001-01-01", "years"),
    ],
)
def test_a_time_that_would_be_a_guess(value, cause):
    with pytest.raises(ValueError, match=cause):
        parse_row_time(value)
