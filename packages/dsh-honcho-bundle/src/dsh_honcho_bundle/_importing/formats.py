"""The formats of other programs that `import` reads, and how a file's format is recognized."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from dsh_agent_memory import is_log
from dsh_honcho import InputError
from dsh_honcho_bundle._importing import chat_log, claude_code, codex, jsonl, notes, specstory
from dsh_honcho_bundle._importing.source import Entry, Source

SUPPORTED = (
    "`import` reads the session logs of DSH, Claude Code and Codex, DSH's export ZIP, SpecStory"
    " histories, chat logs with `role` and `content`, Markdown notes (.md), and the JSON Lines"
    " that `export` writes."
)


@dataclass(frozen=True, slots=True)
class Reader:
    """Reads one format."""

    origin: str
    """The origin that is recorded on imported memories. It is one of `IMPORT_ORIGINS`."""
    recognizes: Callable[[Source], bool]
    read: Callable[[Source], Iterator[Entry]]
    names_folders: bool = False
    """Whether the format records the folder in which a session ran."""
    is_shared: bool = False
    """Whether such files are usually kept in repositories, where anybody may have written them."""


CLAUDE_CODE = Reader("claude-code", claude_code.recognizes, claude_code.read, names_folders=True)
CODEX = Reader("codex", codex.recognizes, codex.read, names_folders=True)
SPECSTORY = Reader("specstory", specstory.recognizes, specstory.read, is_shared=True)
NOTES = Reader("markdown", notes.recognizes, notes.read, is_shared=True)
CHAT_LOG = Reader("chat-log", chat_log.recognizes, chat_log.read)


def reader_of(source: Source) -> Reader | None:
    """Return the reader of a file. Markdown comes first, because it may quote rows of any log."""
    logs = () if jsonl.has_row(source) else (CODEX, CLAUDE_CODE, CHAT_LOG)
    readers = (SPECSTORY, NOTES, *logs)
    return next((reader for reader in readers if reader.recognizes(source)), None)


def is_dsh_log(source: Source) -> bool:
    """Tell whether a file is a DSH log. The Pi agent's header is similar, but has `timestamp`."""
    header = source.head_rows[0] if source.head_rows else {}
    return is_log(source.file) and ("createdAt" in header or "timestamp" not in header)


def unsupported() -> InputError:
    return InputError("unsupported_format", "The file's format is not supported.", SUPPORTED)
