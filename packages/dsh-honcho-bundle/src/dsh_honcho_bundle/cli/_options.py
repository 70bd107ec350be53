"""Options that several commands share."""

import re
from datetime import datetime
from typing import Annotated

import typer

from dsh_honcho import parse_time
from dsh_honcho_bundle._rows import RoleName


def parse_time_option(text: str) -> datetime:
    try:
        return parse_time(text)
    except ValueError as error:
        raise typer.BadParameter(f"{error}.") from None


def _parse_before(text: str) -> datetime:
    if re.fullmatch(r"\s*\d+ ?m\s*", text):  # Meant as months, "3m" would select too much.
        raise typer.BadParameter("m could mean minutes or months. Give hours or days, as in 90d.")
    return parse_time_option(text)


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
Before = Annotated[
    datetime | None,
    typer.Option(
        parser=_parse_before,
        metavar="TIME",
        help="Only before this time: 2026-03-05, 2026-03-05T14:30, 90d. A date means its start.",
    ),
]
OnlyRole = Annotated[RoleName | None, typer.Option("--role", help="Only this kind of memory.")]
OnlySession = Annotated[
    str | None,
    typer.Option(
        "--session",
        metavar="ID",
        help="Only from this session: its id as tables show it, or the whole id.",
    ),
]
Limit = Annotated[
    int, typer.Option("--limit", "-n", min=1, max=1_000_000, metavar="N", help="Show at most N.")
]
