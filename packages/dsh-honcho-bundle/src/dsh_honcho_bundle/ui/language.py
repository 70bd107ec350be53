"""The viewer's own texts, dates and sizes, in the language that the browser prefers."""

import functools
import re
import tomllib
from contextlib import suppress
from datetime import date, datetime
from pathlib import Path
from typing import Any

LANGUAGES = ("en", "zh")
"""The supported languages, each with a file in `locales`. The first is the default."""

_PREFERENCE = re.compile(r"\s*([a-z]+)[\w-]*\s*(?:;\s*q=(\d(?:\.\d*)?))?\s*")


class Language:
    """One locale's texts. A key that ends in `_one` is the singular form of the base key."""

    def __init__(self, code: str) -> None:
        file = Path(__file__).with_name("locales") / f"{code}.toml"
        tables = tomllib.loads(file.read_text(encoding="utf-8"))
        self.texts: dict[str, str] = {
            f"{name}.{key}": text for name, table in tables.items() for key, text in table.items()
        }

    def text(self, key: str, /, **values: Any) -> str:
        """Return the text for `key`, with `values` in its placeholders."""
        is_singular = values.get("count") == 1 and f"{key}_one" in self.texts
        return self.texts[f"{key}_one" if is_singular else key].format(**values)

    def day(self, day: date) -> str:
        return self._format("format.day", day)

    def short_day(self, day: date) -> str:
        return self._format("format.short_day", day)

    def moment(self, time: datetime) -> str:
        return f"{self.day(time)} {local(time):%H:%M}"

    def size(self, count: float) -> str:
        """Format a number of bytes."""
        for unit in ("B", "kB", "MB"):
            if count < 999.5:
                return f"{count:.3g} {unit}"
            count /= 1000
        return f"{count:,.1f} GB"

    def _format(self, key: str, day: date) -> str:
        day = local(day) if isinstance(day, datetime) else day
        month = self.texts["format.months"].split()[day.month - 1]
        return self.text(key, year=day.year, month=month, day=day.day)


def local(time: datetime) -> datetime:
    with suppress(OverflowError, ValueError, OSError):  # An imported time can be out of range.
        return time.astimezone()
    return time


load = functools.cache(Language)


def preferred(accept_language: str) -> Language:
    """Return the language that an `Accept-Language` header ranks highest among ours."""
    matches = map(_PREFERENCE.fullmatch, accept_language.lower().split(","))
    offered = [(match[1], float(match[2] or 1)) for match in matches if match]
    usable = [(code, weight) for code, weight in offered if code in LANGUAGES and weight]
    return load(max(usable, key=lambda pair: pair[1])[0] if usable else LANGUAGES[0])
