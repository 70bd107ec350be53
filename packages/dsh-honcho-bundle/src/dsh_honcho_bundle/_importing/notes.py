"""Reads a Markdown file as notes: one for each list item, and one for each section's other text."""

import re
import textwrap
import unicodedata
from collections.abc import Iterator
from datetime import timedelta

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from dsh_agent_memory import without_blocks
from dsh_honcho import Admission
from dsh_honcho_bundle._importing.source import Entry, Source, key_of

_SUFFIXES = (".md", ".markdown", ".mdc")
_MAX_BYTES = 2**20
_SECTION_CHARS = 4000
"""A longer section is split between its paragraphs, so that no note is cut to the size limit."""
_LEAD_IN_CHARS = 200
_DEEPEST_LEVEL = 6
_CODE_OR_COMMENT = re.compile(r"(```|~~~|`).*?(?:\1|\Z)|<!--.*?(?:(-->)|\Z)", re.DOTALL)
_LINE_START = re.compile(r"^[ \xa0]*(?:(?:#+|[-*+]|\d+[.)])[ \xa0]+)?", re.MULTILINE)
"""A line's indent and list or heading marker.

Pasted text may have no-break spaces there, which Markdown does not treat as spaces.
"""
_FRONT_MATTER = re.compile(r"\A---[ \t]*\n(?=[\w-]+:).*?\n---[ \t]*$", re.DOTALL | re.MULTILINE)


def recognizes(source: Source) -> bool:
    return source.name.lower().endswith(_SUFFIXES)


def read(source: Source) -> Iterator[Entry]:
    # A private part or a recall block may span several notes, so it is taken out first.
    markdown = without_blocks(_FRONT_MATTER.sub("", source.text(_MAX_BYTES)))
    markdown = _LINE_START.sub(lambda start: start[0].replace("\xa0", " "), markdown)
    for line, context, body in _notes(Admission.without_private(markdown)):
        text = "\n".join(filter(None, [*context, body]))
        key = key_of(unicodedata.normalize("NFC", text[: 6 * _SECTION_CHARS]).split())
        time = source.modified_at + timedelta(microseconds=line)
        yield Entry(line + 1, source.name, key, time, text, None)


def _notes(markdown: str) -> Iterator[tuple[int, list[str], str]]:
    """Yield each note's line number, its context (heading and list lead-in), and its text."""
    lines = markdown.split("\n")

    def text_of(node: SyntaxTreeNode) -> str:
        return "\n".join(lines[slice(*node.map or (0, 0))]).strip("\n").rstrip()

    heading, start = "", 0
    prose: list[str] = []
    for node in _remembered_blocks(markdown):
        is_list, lead_in = node.type.endswith("_list"), ""
        if is_list and prose and _introduces_a_list(prose[-1]):
            lead_in = prose.pop()
        is_full = sum(map(len, prose)) > _SECTION_CHARS
        if prose and (is_list or is_full or node.type in ("heading", "hr")):
            yield start, [heading], "\n\n".join(prose)
            prose = []
        if node.type == "heading":
            heading = text_of(node).split("\n")[0].strip("# \t")
            if _asks_not_to_remember(node):
                yield _line_of(node), [], heading
        elif is_list:
            for item in node.children:
                if text := _without_comments(_without_marker(text_of(item), item.markup)):
                    yield _line_of(item), [heading, lead_in], text
        elif node.type != "hr" and (text := _without_comments(text_of(node))):
            start = start if prose else _line_of(node)
            prose.append(text)
    if prose:
        yield start, [heading], "\n\n".join(prose)


def _remembered_blocks(markdown: str) -> Iterator[SyntaxTreeNode]:
    """Yield the top-level blocks, without what follows a request not to remember.

    A request in a heading or a paragraph holds until its section ends, subsections included.
    The request itself is yielded, so that its note is refused and counted.
    """
    level, withheld_level = _DEEPEST_LEVEL, 0
    for node in SyntaxTreeNode(MarkdownIt().disable("inline").parse(markdown)).children:
        if node.type == "heading":
            level = int(node.tag[1])
            withheld_level = 0 if level <= withheld_level else withheld_level
        if withheld_level:
            continue
        yield node
        if _asks_not_to_remember(node):
            withheld_level = level


def _asks_not_to_remember(node: SyntaxTreeNode) -> bool:
    text = node.children[0].content if node.type in ("heading", "paragraph") else ""
    return bool(text) and not Admission.shareable_query(text)


def _line_of(node: SyntaxTreeNode) -> int:
    return node.map[0] if node.map else 0


def _introduces_a_list(paragraph: str) -> bool:
    return len(paragraph) <= _LEAD_IN_CHARS and paragraph.rstrip("*_").endswith((":", "\uff1a"))


def _without_marker(item: str, marker: str) -> str:
    first, _, rest = item.partition(marker)[2].partition("\n")
    return f"{first.strip()}\n{textwrap.dedent(rest)}".strip()


def _without_comments(block: str) -> str:
    if "<!--" not in block:
        return block
    if block.lstrip().startswith("<!--") and "-->" not in block:  # It runs to the end of the file.
        return ""
    return _CODE_OR_COMMENT.sub(lambda found: "" if found[2] else found[0], block).strip()
