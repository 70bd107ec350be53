"""Reads and writes the user's configuration and DSH's patch file, keeping their text style."""

import re
from collections.abc import Callable
from pathlib import Path

from dsh_honcho import ConfigError, StorageError, make_private_folder, publish

MAX_FILE_BYTES = 256 * 1024
BOM = "\ufeff"


def read_text(path: Path) -> str | None:
    """Return a file's text with its line ends and byte order mark, or None if it is missing."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise ConfigError(
            "unreadable_file",
            f"{path} cannot be read: {error.strerror}.",
            "Check the path and the file's permissions.",
        ) from error
    if len(content) > MAX_FILE_BYTES:
        raise ConfigError(
            "file_too_large",
            f"{path} is larger than {MAX_FILE_BYTES // 1024} KiB.",
            "Check that it is the file you meant.",
        )
    try:
        return content.decode("utf-8")
    except UnicodeDecodeError:
        raise ConfigError(
            "not_utf8", f"{path} is not UTF-8 text.", "Save it again with the UTF-8 encoding."
        ) from None


def edit_text(text: str, edit: Callable[[str], str]) -> str:
    """Apply `edit` to the text with LF line ends and no byte order mark, then restore both."""
    body = text.removeprefix(BOM)
    line_ends = set(re.findall(r"\r\n?|\n", body))
    line_end = line_ends.pop() if len(line_ends) == 1 else "\n"
    edited = edit(body.replace(line_end, "\n")).replace("\n", line_end)
    return BOM + edited if edited and text.startswith(BOM) else edited


def write_text(path: Path, text: str) -> None:
    """Replace a file atomically. It keeps its mode, and a link to it stays a link."""
    try:
        path = path.resolve()
        make_private_folder(path.parent)
        mode = path.stat().st_mode if path.exists() else None
        publish(path, text.encode("utf-8"))
        if mode is not None:
            path.chmod(mode)
    except OSError as error:
        raise StorageError(
            "unwritable_file",
            f"{path} cannot be written: {error.strerror}.",
            "Check the folder's permissions and the free space.",
        ) from error
