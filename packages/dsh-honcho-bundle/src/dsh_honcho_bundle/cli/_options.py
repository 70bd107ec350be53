"""Options that several commands share."""

import re
from datetime import datetime, time, timedelta
from typing import Annotated

import typer

from dsh_honcho_bundle._rows import RoleName

_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_DAYS_AGO = {"today": 0, "yesterday": 1}


def parse_time_option(text: str) -> datetime:
    """Parse a date, a time or an age such as 7d. A time without a zone is local."""
    text, now = text.strip(), datetime.now().astimezone()
    try:
        if text.lower() in _DAYS_AGO:
            day = now.date() - timedelta(days=_DAYS_AGO[text.lower()])
            return datetime.combine(day, time()).astimezone()
        if age := re.fullmatch(r"(\d+) ?([mhdw])", text):
            return now - timedelta(**{_UNITS[age[2]]: int(age[1])})
        if date := re.match(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)", text):
            text = f"{date[1]}-{date[2]:0>2}-{date[3]:0>2}{text[date.end() :]}"
        return datetime.fromisoformat(text).astimezone()
    except (ValueError, OverflowError, OSError):
        raise typer.BadParameter(
            "give the year first (2026-03-05, 2026-03-05T14:30), "
            "an age (30m, 12h, 7d, 2w), today or yesterday."
        ) from None


AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Since = Annotated[
    datetime | None,
    typer.Option(
        parser=parse_time_option,
        metavar="TIME",
        help="Only from this time on: 2026-03-05, 2026-03-05T14:30, 12h, 7d, today, yesterday.",
    ),
]
Until = Annotated[
    datetime | None,
    typer.Option(
        parser=parse_time_option,
        metavar="TIME",
        help="Only before this time. A date means its start.",
    ),
]
OnlyRole = Annotated[RoleName | None, typer.Option("--role", help="Only this kind of memory.")]
OnlySession = Annotated[
    str | None, typer.Option("--session", metavar="ID", help="Only from this session.")
]
Limit = Annotated[
    int, typer.Option("--limit", "-n", min=1, max=1_000_000, metavar="N", help="Show at most N.")
]
