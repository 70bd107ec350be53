"""Finds the dates that a query mentions, in English or Chinese."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

Period = tuple[datetime, datetime]

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    r"(?P<name>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_DAY, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th)?\b", r"(?P<year>20\d\d)"
_DATES = [
    re.compile(pattern)
    for pattern in (
        rf"\b{_YEAR}-(?P<month>\d\d)(?:-(?P<day>\d\d))?\b",
        rf"(?:{_YEAR}年)?(?P<month>\d\d?)月(?:(?P<day>\d\d?)[日号])?",
        rf"\b{_DAY} (?:of )?{_MONTH}(?:,? ?{_YEAR})?",
        rf"\b{_MONTH} {_DAY}(?:,? ?{_YEAR})?",
        rf"\b{_MONTH},? (?:of )?{_YEAR}",
        rf"\b(?:in|of|during|early|mid|late|last) {_MONTH}",  # A bare "may" or "march" is a verb.
    )
]
_DAYS_AGO = {
    re.compile("yesterday|昨天"): (2, 0),  # Wide, because the user's time zone is unknown.
    re.compile("last week|上周|上个?星期"): (14, 1),
    re.compile("last month|上个月"): (62, 7),
}
_YEARS_BACK = 10


def named_periods(query: str, now: datetime) -> list[Period]:
    """Return the first day or month in `query`. Without a year, return it for each recent year."""
    query = query.lower()
    for pattern in _DATES:
        if match := pattern.search(query):
            return _periods(match.groupdict(), now)
    return [
        (now - timedelta(earliest), now - timedelta(latest))
        for pattern, (earliest, latest) in _DAYS_AGO.items()
        if pattern.search(query)
    ]


def _periods(fields: dict[str, str | None], now: datetime) -> list[Period]:
    year, name, day = fields.get("year"), fields.get("name"), fields.get("day")
    month = _MONTHS.index(name[:3]) + 1 if name else int(fields["month"] or 0)
    periods = []
    for each in [int(year)] if year else range(now.year - _YEARS_BACK, now.year + 1):
        with suppress(ValueError):  # No such day.
            start = datetime(each, month, int(day or 1), tzinfo=UTC)
            periods.append((start, start + timedelta(1 if day else 31)))
    return periods
