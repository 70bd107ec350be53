"""Adds and removes the memory plugin's row in a DSH patch file.

The file is the user's, and DSH refuses to start if it is malformed. So it is parsed only to find
positions: the plugin's entry is inserted or removed as text, and every other byte is unchanged.
"""

import io
import json
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import cast

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from dsh_honcho import ConfigError, Json
from dsh_honcho_bundle._text_files import BOM, edit_text
from dsh_honcho_bundle.dsh import PLUGIN_ID


def with_entry(text: str, entry: Json, file: Path) -> str:
    """Return the text of the patch `file` with `entry` as the plugin's only entry."""
    wanted = [_to_data(row) for _, _, row in _plugin_rows(_parse(json.dumps([entry]), file))]

    def has_entry(text: str) -> bool:
        return [_to_data(row) for _, _, row in _plugin_rows(_parse(text, file))] == wanted

    def add(text: str) -> str:
        if not has_entry(text):
            text = _cut_plugin_rows(text, file)
            text = _splice(text, _parse(text, file), entry)
        if not has_entry(text):
            raise _refusal(file, "has a layout that cannot be edited safely")
        return text

    return edit_text(text, add)


def without_entry(text: str, file: Path) -> str:
    """Return the text of the patch `file` without the plugin's row. It may be empty."""

    def remove(text: str) -> str:
        rest = _cut_plugin_rows(text, file)
        if rest != text and rest.strip() and _parse(rest, file) is None:
            return _with_final_newline(rest) + "[]\n"  # DSH refuses a file of comments alone.
        return rest

    return edit_text(text, remove)


def read_rows(text: str, file: Path) -> list[Json]:
    """Return the plugin's rows, with the patch's overrides applied. All scalars are strings."""
    root = _parse(text.removeprefix(BOM), file)
    rows = [cast("Json", _to_data(row)) for _, _, row in _plugin_rows(root)]
    for entry in map(_to_data, root.value if root else ()):
        if isinstance(entry, dict) and entry.get("id") == PLUGIN_ID:
            rows = [row | entry for row in rows]
    return rows


def _refusal(file: Path, why: str) -> ConfigError:
    return ConfigError(
        "invalid_patch_file", f"{file} {why}.", "Nothing was changed. Correct it and try again."
    )


def _parse(text: str, file: Path) -> SequenceNode | None:
    try:
        root = YAML(typ="safe", pure=True).compose(text)
    except (YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}: {getattr(error, 'problem', '')}" if mark else ""
        raise _refusal(file, f"is not valid YAML{where}") from None
    if root is None or (isinstance(root, ScalarNode) and not root.value):
        return None
    if not isinstance(root, SequenceNode):
        raise _refusal(file, "is not a YAML list of patch entries")
    return root


def _field(node: Node, name: str) -> Node | None:
    pairs = node.value if isinstance(node, MappingNode) else ()
    return next((value for key, value in pairs if key.value == name), None)


def _plugin_rows(root: SequenceNode | None) -> Iterator[tuple[Node, SequenceNode, Node]]:
    """Find this plugin's rows in DSH's patch file.

    For each, yield the patch entry that holds it, that entry's `insert` list, and the row itself.
    """
    for entry in root.value if root else ():
        if isinstance(rows := _field(entry, "insert"), SequenceNode):
            for row in rows.value:
                if (row_id := _field(row, "id")) and row_id.value == PLUGIN_ID:
                    yield entry, rows, row


def _to_data(node: Node, depth: int = 4) -> object:
    """Convert a node to plain data, down to `depth`, since YAML aliases can form a cycle."""
    if isinstance(node, ScalarNode):
        return node.value
    if depth == 0:
        return None
    if isinstance(node, SequenceNode):
        return [_to_data(item, depth - 1) for item in node.value]
    return {str(key.value): _to_data(value, depth - 1) for key, value in node.value}


def _splice(text: str, root: SequenceNode | None, entry: Json) -> str:
    """Insert `entry` at the start. At the end, it could merge with the user's last value."""
    if root is None:
        return _with_final_newline(text) + _block_yaml(entry)
    if root.flow_style:
        at = text.index("[", root.start_mark.index) + 1
        return text[:at] + json.dumps(entry) + (", " if root.value else "") + text[at:]
    dash = _dash(text, root.value[0])
    above = text[: dash.start()].splitlines(keepends=True)
    while above and above[-1].lstrip().startswith("#"):  # Keep comments with the entry below.
        above.pop()
    at = sum(map(len, above))
    return text[:at] + textwrap.indent(_block_yaml(entry), dash["indent"]) + text[at:]


def _block_yaml(entry: Json) -> str:
    yaml, stream = YAML(), io.StringIO()
    yaml.width = 1 << 16
    yaml.dump([entry], stream)
    return stream.getvalue().replace("\n", "  # `dsh-honcho uninstall` removes this entry.\n", 1)


def _cut_plugin_rows(text: str, file: Path) -> str:
    while (root := _parse(text, file)) and (found := next(_plugin_rows(root), None)):
        entry, rows, row = found
        if not entry.start_mark.index <= row.start_mark.index < _end(row) <= _end(entry):
            raise _refusal(file, f"builds the {PLUGIN_ID} row from a YAML alias")
        text = _cut(text, root, entry) if len(rows.value) == 1 else _cut(text, rows, row)
    return text


def _cut(text: str, parent: SequenceNode, item: Node) -> str:
    start, end = item.start_mark.index, _end(item)
    if parent.flow_style:
        if comma := re.match(r"\s*, ?", text[end:]):
            return text[:start] + text[end + comma.end() :]
        if text[:start].rstrip().endswith(","):
            start = text.rindex(",", 0, start)
        return text[:start] + text[end:]
    return text[: _dash(text, item).start()] + text[end - 1 :].partition("\n")[2]


def _end(node: Node) -> int:
    """Find where a node's own text ends. A block's `end_mark` includes later comments."""
    while not isinstance(node, ScalarNode) and not getattr(node, "flow_style", False):
        node = node.value[-1][1] if isinstance(node, MappingNode) else node.value[-1]
    return int(node.end_mark.index)


def _dash(text: str, item: Node) -> re.Match[str]:
    """Find the `-` that starts an item of a block-style list."""
    *_, last = re.finditer(r"(?m)^(?P<indent> *)-", text[: item.start_mark.index])
    return last


def _with_final_newline(text: str) -> str:
    return text if not text or text.endswith("\n") else text + "\n"
