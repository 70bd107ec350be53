"""Opens files that the user adds, and finds cards by id prefix. No model tool uses this."""

import hashlib
import mimetypes
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import ValidationError

from dsh_artifact_memory._arguments import ArtifactArguments
from dsh_artifact_memory._card_store import CardStore
from dsh_artifact_memory._exports import Export
from dsh_artifact_memory._safe_open import NotRegularFile, open_regular_file
from dsh_honcho import InputError, Json, explain

_TITLE_CHARS = 200


def arguments_for(path: Path, given: Json) -> ArtifactArguments:
    """Fill in the fields of a card that the user has left out.

    The fingerprint comes from the file's name, so adding the same file again updates its card.
    """
    name = os.fsencode(path.name)
    media_type, compression = mimetypes.guess_type(path.name)
    defaults = {
        "source_path": "unused",
        "title": name.decode(errors="replace").strip()[:_TITLE_CHARS] or "Untitled",
        "summary": "A file that the user added.",
        "query_fingerprint": hashlib.sha256(b"file:" + name).hexdigest(),
        "source": "user",
        "source_version": "unknown",
        "media_type": None if compression else media_type,
    }
    try:
        return ArtifactArguments.model_validate(
            defaults | {field: value for field, value in given.items() if value is not None}
        )
    except ValidationError as error:
        raise InputError("invalid_arguments", f"{explain(error)}.") from None


@contextmanager
def open_user_file(path: Path) -> Iterator[Export]:
    """Open any regular file. The user has chosen it, so links are followed."""

    def refusal(code: str, why: str) -> InputError:
        return InputError(code, f"{path} {why}.", "Name a regular file that nothing is writing.")

    real = Path(os.path.realpath(path))
    try:
        file = open_regular_file(real)
    except NotRegularFile:
        raise refusal("unsafe_source", "is not a regular file") from None
    except FileNotFoundError:
        raise refusal("source_not_found", "does not exist") from None
    except OSError as error:
        raise refusal("source_unreadable", f"cannot be read: {error.strerror}") from None
    with file:
        yield Export(real.parent, real, file, os.fstat(file.fileno()), refusal)


def find_experiment(store: CardStore, prefix: str) -> str:
    """Return the user's one experiment whose id, or whose artifact's id, starts with `prefix`."""
    if prefix.startswith("art_"):
        cards = filter(None, map(store.readable_card, store.stamps()))
        ids = {c.artifact_id: c.experiment_id for c in cards if c.artifact_id.startswith(prefix)}
        found = list(ids.values())
    else:
        start = f"exp_{prefix.removeprefix('exp_')}"
        found = [id_ for id_ in store.stamps() if prefix and id_.startswith(start)]
    if len(found) > 1:
        raise InputError(
            "ambiguous_id", "Several artifacts have an id that starts so.", "Give more of the id."
        )
    if not found:
        raise InputError(
            "unknown_experiment",
            "This project has no such artifact on this machine.",
            "`dsh-honcho artifacts list` shows the ids.",
        )
    return found[0]
