"""Converts any exception into an error that is safe to show."""

from dsh_honcho import DshHonchoError, StorageError


def presentable(error: BaseException) -> DshHonchoError:
    """Return `error` as a code, a cause and a next step, none of which quotes a memory."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, DshHonchoError):
        return error
    if isinstance(error, OSError):
        return StorageError(
            "os_error",
            f"{error.filename or 'A file'} cannot be used: {error.strerror}.",
            "Check the path, its permissions and the free space.",
        )
    return DshHonchoError(
        "internal_error",
        f"dsh-honcho failed with {type(error).__name__}.",
        "Please report this, with the command that you ran.",
    )
