"""Prints memories for a person: as a table in a pipe, and as headed paragraphs on a terminal."""

import sys
from collections.abc import Iterable, Sequence

from dsh_honcho import Record, short_id
from dsh_honcho_bundle._rows import kind_of
from dsh_honcho_bundle.cli._output import Block, local_time, say_blocks, say_table
from dsh_honcho_sdk.overview import matched_excerpt, matched_spans, readable_text, short_session_id

_LINE_CHARS = 75
_PREVIEW_CHARS = 300
_PASSAGE_CHARS = 600


def say_previews(records: Iterable[Record], *, briefly: bool = False) -> None:
    """Print the start of each memory. With `briefly`, a terminal gets one line of each text."""
    length = _LINE_CHARS if briefly and sys.stdout.isatty() else _PREVIEW_CHARS
    _say([(each, matched_excerpt("", readable_text(each), length)) for each in records])


def say_matches(query: str, passages: Iterable[tuple[Record, str, str]]) -> None:
    """Print the part that matches `query`. Each memory comes with a remark and its best passage."""
    length = _PREVIEW_CHARS if sys.stdout.isatty() else _PASSAGE_CHARS
    shown = []
    for record, remark, passage in passages:
        start = "" if record.item or record.text.startswith(passage) else "…"
        excerpt = matched_excerpt(query, passage, length)
        shown.append((record, remark + ("" if excerpt.startswith("…") else start) + excerpt))
    _say(shown, query)


def _say(shown: Sequence[tuple[Record, str]], query: str = "") -> None:
    rows = [
        (
            record.short_id,
            local_time(record.created_at),
            kind_of(record),
            short_session_id(record.session),
            f"(replaces {short_id(record.supersedes)}) {text}" if record.supersedes else text,
        )
        for record, text in shown
    ]
    if not sys.stdout.isatty():
        say_table(("ID", "WHEN", "KIND", "SESSION", "TEXT"), rows)
        return
    say_blocks(
        [
            Block(f"{id_}  {when}  session {session}  {kind}", text)
            for id_, when, kind, session, text in rows
        ],
        mark=lambda text: matched_spans(query, text),
    )
