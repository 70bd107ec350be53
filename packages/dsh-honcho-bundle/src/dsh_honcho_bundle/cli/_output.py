"""Everything that commands print. Control characters in stored text are escaped here."""

import json
import re
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, suppress
from datetime import datetime
from textwrap import indent
from typing import TYPE_CHECKING, NamedTuple

from dsh_honcho import Progress
from dsh_honcho_bundle._errors import presentable

if TYPE_CHECKING:
    from rich.console import Console

# Control characters other than tab and line feed, and invisible marks that reorder or break a line.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")
_INDENT = "  "
_MAX_WRAPPED_ROWS = 200
"""Longer tables are printed unwrapped, because wrapping takes over a millisecond per row."""

_progress_bar = ExitStack()
"""Holds the progress bar while one is shown. Closing it erases the bar."""


def escape_controls(text: str) -> str:
    """Replace each character that a terminal would interpret with its JSON escape."""
    return _CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def say(text: str) -> None:
    """Print a result on standard output."""
    _progress_bar.close()
    print(escape_controls(text), flush=True)  # Otherwise a closed pipe would fail noisily at exit.


def warn(text: str) -> None:
    """Print a remark or an error on standard error."""
    _progress_bar.close()
    print(escape_controls(text), file=sys.stderr, flush=True)


def note(text: object) -> None:
    """Print something that the user should know, although the command goes on."""
    warn(f"note: {text}")


def say_error(error: BaseException) -> None:
    """Print the cause, the code and the next step of the error that ends a command."""
    shown = presentable(error)
    warn(f"error: {shown.cause} [{shown.code}]\n{shown.next_step}".rstrip())


def can_ask() -> bool:
    """Return whether a person is at the terminal to answer a question."""
    return sys.stdin.isatty() and sys.stdout.isatty()


def counted(number: int, one: str, many: str = "") -> str:
    """Format a number with its noun, in the singular or the plural."""
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def counted_memories(number: int) -> str:
    return counted(number, "memory", "memories")


def progress(label: str) -> Progress:
    """Return a callback that shows progress: a bar on a terminal, else a line each second."""
    on_terminal = sys.stderr.isatty()
    interval = 0.1 if on_terminal else 1
    shown_at, shown = time.monotonic(), None

    def report(done: int, total: int) -> None:
        nonlocal shown_at, shown
        if on_terminal and done >= total:
            _progress_bar.close()
        elif done != shown and time.monotonic() - shown_at >= interval:
            shown_at, shown = time.monotonic(), done
            if on_terminal:
                _draw_bar(label, done, total)
            else:
                warn(f"{label}: {done:,} of {total:,}")

    return report


def _draw_bar(label: str, done: int, total: int) -> None:
    import rich.progress  # rich is slow to import, and only a terminal needs it.

    bar = rich.progress.Progress(
        "{task.description}",
        rich.progress.BarColumn(),
        rich.progress.TaskProgressColumn(),
        console=rich.console.Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    bar.add_task(label, total=total, completed=done)
    _progress_bar.close()
    _progress_bar.enter_context(bar)
    bar.console.show_cursor()  # An interrupted command must not leave the cursor hidden.


def say_json(value: object) -> None:
    """Print one JSON document. Parsing it restores every text exactly."""
    say(json.dumps(value, ensure_ascii=False, indent=2))


def say_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Print a table. On a terminal its last column is wrapped; in a pipe each row is one line."""
    cells = [[" ".join(escape_controls(cell).split()) for cell in row] for row in rows]
    if sys.stdout.isatty() and len(cells) <= _MAX_WRAPPED_ROWS:
        _say_wrapped(header, cells)
        return
    lines = [header, *cells]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    say("\n".join("  ".join(map(str.ljust, line, [*widths[:-1], 0])) for line in lines))


def _say_wrapped(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    from rich.table import Table  # rich is slow to import, and only a terminal needs it.
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for title in header[:-1]:
        table.add_column(title, style="cyan", no_wrap=True)
    table.add_column(header[-1], overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row))  # As Text, a cell is never read as markup.
    _console().print(table)


class Block(NamedTuple):
    """A text with a heading of one line."""

    heading: str
    text: str


def say_blocks(
    blocks: Sequence[Block], mark: Callable[[str], Iterable[tuple[int, int]]] = lambda _: ()
) -> None:
    """Print each text, indented, under its heading.

    On a terminal the text is wrapped, and the slices that `mark` finds in it are emphasized.
    """
    if not sys.stdout.isatty() or len(blocks) > _MAX_WRAPPED_ROWS:
        say("\n\n".join(f"{heading}\n{indent(text, _INDENT)}" for heading, text in blocks))
        return
    from rich.text import Text  # rich is slow to import, and only a terminal needs it.

    console = _console()
    for number, block in enumerate(blocks):
        text = Text(escape_controls(block.text))
        for start, stop in mark(text.plain):
            text.stylize("bold yellow", start, stop)
        lines = [Text()] if number else []
        lines.append(Text(escape_controls(block.heading), style="cyan"))
        for line in text.wrap(console, max(console.width - len(_INDENT), 1), overflow="fold"):
            line.rstrip()
            lines.append(Text(_INDENT) + line if line else line)
        console.print(Text("\n").join(lines), soft_wrap=True)


def _console() -> "Console":
    from rich.console import Console

    console = Console()
    # NO_COLOR switches off bold too.
    return Console(color_system=None) if console.no_color else console


def local_time(time: datetime) -> str:
    with suppress(OverflowError, ValueError, OSError):  # A time from Honcho can be out of range.
        time = time.astimezone()
    return time.replace(tzinfo=None).isoformat(" ", "minutes")
