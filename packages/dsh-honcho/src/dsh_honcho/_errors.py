"""The errors of every dsh-honcho package.

DshHonchoError
    ConfigError       the settings cannot work: fix them and start again
    InputError        the call was refused: the same call will be refused again
    StorageError      local files are unreadable, unwritable or of an unknown format
    UnavailableError  memory could not answer now: the same call may work later
"""

HOW_TO_UPGRADE = (
    "Upgrade dsh-honcho: `uv tool upgrade --reinstall dsh-honcho-bundle`, after `git pull` if you "
    "installed it from a clone. If you run it inside the clone: `git pull && uv sync`."
)
"""The next step of every error that a newer release may resolve."""


class DshHonchoError(Exception):
    """A refusal or failure. It never quotes a memory, a query or a key."""

    def __init__(self, code: str, cause: str, next_step: str = "") -> None:
        super().__init__(code, cause, next_step)
        self.code = code
        """A stable name, such as `invalid_arguments`."""
        self.cause = cause
        """What went wrong, as a sentence."""
        self.next_step = next_step
        """What to do about it, as a sentence, or nothing."""

    def __str__(self) -> str:
        return f"{self.cause} {self.next_step}".rstrip()


class ConfigError(DshHonchoError):
    """The settings cannot work."""


class InputError(DshHonchoError):
    """The call was refused, and nothing was changed."""


class StorageError(DshHonchoError):
    """Local files are unreadable, unwritable or of an unknown format."""


class UnavailableError(DshHonchoError):
    """Memory could not answer now."""
