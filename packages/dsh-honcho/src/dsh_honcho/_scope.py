"""The scope and the caller of a memory call. The host chooses them; a model never does."""

import re
from dataclasses import dataclass

from dsh_honcho._errors import InputError

ID_RULE = "1 to 512 ASCII letters, digits, '_' or '-'"
MAX_SOURCE_NAME = 1024

_ID = re.compile(r"[A-Za-z0-9_-]{1,512}")


def is_id(value: str) -> bool:
    """Tell whether `value` can name a workspace, a peer or a project."""
    return _ID.fullmatch(value) is not None


def check_id(field: str, value: str) -> None:
    """Refuse an invalid workspace, peer or project id. Sanitizing it could make two collide."""
    if not is_id(value):
        raise InputError("invalid_id", f"The {field} id must be {ID_RULE}.")


def check_source_name(field: str, value: str) -> None:
    """Refuse a bad id from another system, such as a DSH session id. Unicode is allowed."""
    if not (0 < len(value) <= MAX_SOURCE_NAME and value.isprintable()):
        raise InputError(
            "invalid_id", f"The {field} id must be 1 to {MAX_SOURCE_NAME} printable characters."
        )


@dataclass(frozen=True, slots=True)
class Scope:
    """One human's memory of one project. Every read is filtered by all three ids."""

    workspace: str
    human: str
    project: str

    def __post_init__(self) -> None:
        check_id("workspace", self.workspace)
        check_id("peer", self.human)
        check_id("project", self.project)


@dataclass(frozen=True, slots=True)
class Caller:
    """The session on whose behalf a consumer acts."""

    scope: Scope
    session: str
    """The host's own id for the session."""
    subagent: bool = False
    """Whether another agent started the session. Such a session cannot write to memory."""

    def __post_init__(self) -> None:
        check_source_name("session", self.session)
