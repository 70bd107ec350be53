"""Everything that commands print. Stored text passes here, and cannot act on the terminal."""

import json
import re
import sys
import time
from collections.abc import Callable, Sequence

# Controls but for tab and line feed, and the marks that reorder or break a line unseen.
_ACTIVE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")
_DIGEST = re.compile(r"[0-9a-f]{64}")


class _Bar:
    """The terminal's last line, while it shows progress. It makes way for any other output."""

    _CELLS = 30

    def __init__(self) -> None:
        self._width = 0

    def draw(self, doing: str, share: float) -> None:
        self._show(f"{doing} {'█' * int(share * self._CELLS):░<{self._CELLS}} {share:4.0%}")

    def erase(self) -> None:
        if self._width:
            self._show("")

    def _show(self, line: str) -> None:
        print(line.ljust(self._width), end="\r", file=sys.stderr, flush=True)
        self._width = len(line)


_bar = _Bar()


def inert(text: str) -> str:
    """Spell out each character that a terminal would obey, as JSON would escape it."""
    return _ACTIVE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def short_id(source_id: str) -> str:
    """Give enough of an id to name a memory in a command. An imported one is given whole."""
    return source_id[:8] if _DIGEST.fullmatch(source_id) else source_id


def say(text: str) -> None:
    """Print a result."""
    _bar.erase()
    print(inert(text), flush=True)  # Unflushed, a closed pipe would fail noisily at exit.


def warn(text: str) -> None:
    """Print a remark or an error, apart from the result."""
    _bar.erase()
    print(inert(text), file=sys.stderr, flush=True)


def can_ask() -> bool:
    """Tell whether a person is there to see a question and answer it."""
    return sys.stdin.isatty() and sys.stdout.isatty()


def counted(number: int, one: str, many: str = "") -> str:
    """Put a number before its noun."""
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def progress(doing: str) -> Callable[[int, int], None]:
    """Make a callback that shows how far long work has come.

    A terminal gets a bar, which goes when the work ends. A log gets a line about once a second.
    """
    on_terminal = sys.stderr.isatty()
    pause = 0.1 if on_terminal else 1
    said_at, said = time.monotonic(), None

    def report(done: int, total: int) -> None:
        nonlocal said_at, said
        if on_terminal and done >= total:
            _bar.erase()
        elif done != said and time.monotonic() - said_at >= pause:
            said_at, said = time.monotonic(), done
            if on_terminal:
                _bar.draw(doing, done / total)
            else:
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
