"""Opens the session logs in a ZIP file that DSH has exported."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from typing import cast

from dsh_honcho import InputError
from dsh_honcho_bundle._importing.formats import unsupported
from dsh_honcho_bundle._importing.source import HEAD_BYTES, Source

ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError)
"""What reading a damaged ZIP file raises."""

_LOG = re.compile(r"(?:.*/)?session(?:\.v\d+)?\.jsonl")
_ATTACHMENT = re.compile(r"(?:.*/)?files/\w\w/\w+/[^/]*")
"""A file that was attached to a message. It may be somebody else's log."""
_ENCRYPTED = 0x1


def recognizes(source: Source) -> bool:
    return source.head.startswith(b"PK\x03\x04")


def _is_log(name: str) -> bool:
    return bool(_LOG.fullmatch(name)) and not _ATTACHMENT.fullmatch(name)


def logs_in(source: Source) -> Iterator[Source]:
    """Yield each log. Nothing is unpacked to the disk."""
    if not source.file.seekable():
        cause = "A ZIP file cannot be read from a pipe."
        raise InputError("unreadable_file", cause, "Name the file itself.")
    with zipfile.ZipFile(source.file) as archive:
        members = [each for each in archive.infolist() if _is_log(each.filename)]
        if not members or any(member.flag_bits & _ENCRYPTED for member in members):
            raise unsupported()
        for member in members:
            with archive.open(member) as log:
                file = io.BufferedReader(cast(io.RawIOBase, log), HEAD_BYTES)
                yield Source(
                    file, min(member.compress_size, source.size), source.report, source.path
                )
