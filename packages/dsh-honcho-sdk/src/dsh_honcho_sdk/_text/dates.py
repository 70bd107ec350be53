"""Finds the dates that a query mentions, in English or Chinese, and a few in others."""

import re
from contextlib import suppress
from datetime import datetime, timedelta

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
_COUNTS = (
    ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"],
    "一二三四五六七八九十",
)
_NUMBERS = {"a": 1, "两": 2} | {word: n for words in _COUNTS for n, word in enumerate(words, 1)}
_AGO = re.compile(
    rf"(?<![a-z\d])(?P<count>\d{{1,3}}|{'|'.join(_NUMBERS)}) ?"
    r"(?:(?P<days>days? ago|天[之以]?前)|weeks? ago|(?:周|个?星期)[之以]?前)"
)
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_WEEKDAY = re.compile(
    rf"\b(?:on|last|from|do|did) (?P<name>{'|'.join(_WEEKDAYS)})\b"
    r"|(?P<last>上个?)?(?<![每下])(?:周|星期|礼拜)(?P<number>[一二三四五六日天])"
    r"(?![次下直共起些个志报])"  # 上周一直 is "all last week", not "last Monday".
)
_NAMED_DAYS = {
    re.compile("大前天"): (3, 3),
    re.compile(r"day before yesterday|前天|一昨日|おととい|\banteayer\b"): (2, 2),
    re.compile(r"yesterday|last night|昨[天晚日]|\bayer\b"): (1, 1),
    re.compile("this morning|earlier today|(?<=do |ne )today|今天(?=早上|上午|[做干]了)"): (0, 0),
    re.compile("(?:couple(?: of)?|few) days ago|the other day|前[两几]天|几天前"): (6, 1),
    re.compile("(?:last|past) (?:few|couple of) days|(?:最近|这)[两几]天"): (4, 0),
    re.compile("this week|[这本]周"): (6, 0),
    re.compile("last week|上周|上个?星期|先週|semana pasada"): (14, 1),
    re.compile("last month|上个月"): (62, 7),
}
"""The first and the last day that each expression can mean, in days before today."""
_YEARS_BACK = 10


def named_periods(query: str, now: datetime) -> list[Period]:
    """Return the first day, week or month that `query` names, in the time zone of `now`.

    A date without a year gives that date in each of the last few years.
    """
    query = query.lower()
    for pattern in _DATES:
        if match := pattern.search(query):
            return _periods(match.groupdict(), now)
    if days := _days_before(query, now):
        midnight = now.replace(hour=0, minute=0, second=0, microsecond=0)
        return [(midnight - timedelta(days[0]), midnight - timedelta(days[1] - 1))]
    return []


def without_dates(query: str) -> str:
    """Return `query` in lower case, without the expressions that `named_periods` reads."""
    query = query.lower()
    for pattern in (*_DATES, _AGO, _WEEKDAY, *_NAMED_DAYS):
        query = pattern.sub(" ", query)
    return query


def _days_before(query: str, now: datetime) -> tuple[int, int] | None:
    if match := _AGO.search(query):
        count = _NUMBERS.get(match["count"]) or int(match["count"])
        return (count, count) if match["days"] else (7 * count + 3, 7 * count - 3)
    if match := _WEEKDAY.search(query):
        name, number = match["name"], match["number"]
        day = _WEEKDAYS.index(name) if name else _NUMBERS.get(number, 7) - 1
        before = now.weekday() - day + 7 if match["last"] else (now.weekday() - day - 1) % 7 + 1
        return before, before
    return next((days for pattern, days in _NAMED_DAYS.items() if pattern.search(query)), None)


def _periods(fields: dict[str, str | None], now: datetime) -> list[Period]:
    year, name, day = fields.get("year"), fields.get("name"), fields.get("day")
    month = _MONTHS.index(name[:3]) + 1 if name else int(fields["month"] or 0)
    periods = []
    for each in [int(year)] if year else range(now.year - _YEARS_BACK, now.year + 1):
        with suppress(ValueError):  # No such day.
            start = datetime(each, month, int(day or 1), tzinfo=now.tzinfo)
            periods.append((start, start + timedelta(1 if day else 31)))
    return periods
