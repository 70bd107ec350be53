"""Parses the time of an imported row, in the many formats that people and programs use."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone

from dateutil import parser

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_EPOCH_SECONDS = (631_152_000, 10**10)
"""Accepted Unix times, from 1990 on. The range reveals whether a number is in s, ms, µs or ns."""
_YEARS = range(1970, 3000)
_MAX_CHARS = 100
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
# JavaScript's "GMT+0100 (Central European Time)". dateutil would invert its sign.
_AROUND_OFFSET = re.compile(r"(?:GMT|UTC) ?(?=[+-]\d)| \(.*\)$")
_UNREADABLE = "must be a whole date, such as 2026-03-05T14:30:00Z, or Unix time"


def parse_row_time(value: object) -> datetime:
    """Parse a time, naive if it has no zone. A `ValueError` never quotes the value."""
    if not isinstance(value, str | int | float) or len(text := str(value).strip()) > _MAX_CHARS:
        raise ValueError(_UNREADABLE)
    time = _unix(text) or _iso(text) or _free_form(text)
    if time.year not in _YEARS:
        raise ValueError(f"must be in the years {_YEARS[0]} to {_YEARS[-1]}")
    return time


def _unix(text: str) -> datetime | None:
    if _NUMBER.fullmatch(text):
        for per_second in (1, 10**3, 10**6, 10**9):
            if _EPOCH_SECONDS[0] <= (seconds := float(text) / per_second) < _EPOCH_SECONDS[1]:
                return _EPOCH + timedelta(seconds=seconds)
    return None


def _iso(text: str) -> datetime | None:
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    return None


def _free_form(text: str) -> datetime:
    """Parse a free-form date, and refuse it if it is incomplete or ambiguous.

    It is parsed with different defaults and field orders, and all results must agree.
    """
    text = _AROUND_OFFSET.sub("", re.sub("[年月](?=\\d)", "-", text).replace("日", " "))
    year_first = re.match(r"\d{4}", text) is not None
    assumptions = (
        (datetime(2000, 1, 1), False, False),  # noqa: DTZ001
        (datetime(2004, 3, 3), False, False),  # noqa: DTZ001
        (datetime(2000, 1, 1), not year_first, not re.search(r"(?<![+\d])\d{4}", text)),  # noqa: DTZ001
    )
    try:
        time, filled_in, reordered = (
            parser.parse(text, default=default, dayfirst=day, yearfirst=year, tzinfos=_zone)
            for default, day, year in assumptions
        )
    except _NamedZone:
        raise ValueError("names a time zone: give its offset instead, such as -05:00") from None
    except (ValueError, ArithmeticError):
        raise ValueError(_UNREADABLE) from None
    if time != filled_in:
        raise ValueError(_UNREADABLE)
    if time != reordered:
        raise ValueError("is ambiguous, as day and month could be swapped: write it as YYYY-MM-DD")
    return time


class _NamedZone(Exception):
    """A zone's abbreviation is ambiguous: CST is used in both China and Chicago."""


def _zone(name: str | None, offset: int | None) -> timezone | None:
    if offset is None and name:
        raise _NamedZone
    return None if offset is None else timezone(timedelta(seconds=offset))
