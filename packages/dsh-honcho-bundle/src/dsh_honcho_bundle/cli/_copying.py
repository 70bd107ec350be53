"""Copies an artifact out of the store, and checks the bytes that were copied."""

import hashlib
import sys
import tempfile
from pathlib import Path
from typing import IO

from dsh_honcho import InputError, StorageError

_CHUNK = 1024 * 1024


def copy_to_stdout(source: Path, sha256: str) -> None:
    _copy(source, sha256, sys.stdout.buffer)


def copy_to_file(source: Path, sha256: str, target: Path, *, overwrite: bool) -> None:
    """Write `target` completely or not at all. Only with `overwrite` does it replace a file."""
    try:
        real = target.resolve()
        if real.exists() and not real.is_file():
            raise InputError("unwritable_file", f"{target} is not a file.", "Name a file to write.")
        with tempfile.TemporaryDirectory(dir=real.parent, prefix=".dsh-honcho-") as folder:
            with (draft := Path(folder, "copy")).open("wb") as file:
                _copy(source, sha256, file)
            if not overwrite:
                real.touch(exist_ok=False)  # This claims the name, or fails if it is taken.
            draft.replace(real)
    except FileExistsError:
        raise InputError(
            "file_exists", f"{target} exists.", "Name another file, or add --force to replace it."
        ) from None
    except OSError as error:
        raise StorageError(
            "unwritable_file",
            f"{target} cannot be written: {error.strerror}.",
            "Check the folder, its permissions and the free space.",
        ) from error


def _copy(source: Path, sha256: str, target: IO[bytes]) -> None:
    digest = hashlib.sha256()
    with source.open("rb") as file:
        while chunk := file.read(_CHUNK):
            digest.update(chunk)
            target.write(chunk)
    target.flush()
    if digest.hexdigest() != sha256:
        raise StorageError(
            "artifact_damaged",
            "The artifact changed while it was copied.",
            "Discard the output, and run `dsh-honcho artifacts verify`.",
        )
