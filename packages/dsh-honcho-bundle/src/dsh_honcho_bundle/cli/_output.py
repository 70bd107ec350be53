"""Everything that commands print. Stored text passes here, and cannot act on the terminal."""

import json
import re
import sys
import time
from collections.abc import Callable, Sequence

# Controls but for tab and line feed, and the marks that reorder or break a line unseen.
_ACTIVE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")


def inert(text: str) -> str:
    """Spell out each character that a terminal would obey, as JSON would escape it."""
    return _ACTIVE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def short_id(source_id: str) -> str:
    """Give enough of an id to name a memory in a command."""
    return source_id[:8]


def say(text: str) -> None:
    """Print a result."""
    print(inert(text), flush=True)  # Unflushed, a closed pipe would fail noisily at exit.


def warn(text: str) -> None:
    """Print a remark or an error, apart from the result."""
    print(inert(text), file=sys.stderr, flush=True)


def counted(number: int, one: str, many: str = "") -> str:
    """Put a number before its noun."""
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def progress(doing: str) -> Callable[[int, int], None]:
    """Make a callback that says how far long work has come, about once a second."""
    said_at, said = time.monotonic(), None

    def report(done: int, total: int) -> None:
        nonlocal said_at, said
        if done != said and time.monotonic() - said_at >= 1:
            said_at, said = time.monotonic(), done
            warn(f"{doing}: {done:,} of {total:,}")

    return report


def say_json(value: object) -> None:
    """Print one JSON document. A reader gets each text back exactly."""
    say(json.dumps(value, ensure_ascii=False, indent=2))


def say_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Print a table whose last column is long: wrapped on a terminal, else one line a row."""
    cells = [[" ".join(inert(cell).split()) for cell in row] for row in rows]
    if sys.stdout.isatty():
        _say_wrapped(header, cells)
        return
    lines = [header, *cells]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    say("\n".join("  ".join(map(str.ljust, line, [*widths[:-1], 0])) for line in lines))


def _say_wrapped(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for title in header[:-1]:
        table.add_column(title, style="cyan", no_wrap=True)
    table.add_column(header[-1], overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row))  # As Text, a cell is never read as markup.
    console = Console()
    if console.no_color:
        console = Console(color_system=None)  # Not even bold.
    console.print(table)
