"""Tells the user once when memory fails, and once when it recovers."""

import logging
import sys
from contextlib import suppress

from dsh_honcho import DshHonchoError, Status


def cause_of(error: Exception) -> str:
    """Describe `error`. Another library's message is left out, since it could quote a memory."""
    if isinstance(error, DshHonchoError):
        return str(error)
    return f"Memory failed unexpectedly ({type(error).__name__}). Run `dsh-honcho doctor`."


def problem_in(status: Status) -> str | None:
    """Describe the provider's current problem, or return None if it has none."""
    if status.circuit != "open" and status.last_error_code is None:
        return None
    code = status.last_error_code or "circuit_open"
    return f"The last error was {code}. {status.next_step or ''}".rstrip()


class LastWarning(logging.Handler):
    """Captures a logger's latest warning, which Python would otherwise print on every turn."""

    def __init__(self, logger: str) -> None:
        super().__init__(logging.WARNING)
        self._message: str | None = None
        logging.getLogger(logger).addHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        self._message = record.getMessage()

    def take(self) -> str | None:
        """Return the latest warning since the last call."""
        message, self._message = self._message, None
        return message


class ProblemReporter:
    """Tracks the current problem of each part of memory: capture, recall and the provider."""

    def __init__(self) -> None:
        self.problems: dict[str, str] = {}

    def report(self, part: str, problem: str | None) -> None:
        """Set or clear a part's problem. Print only when memory starts or stops having any."""
        was_healthy = not self.problems
        if problem is None:
            self.problems.pop(part, None)
        else:
            self.problems[part] = problem
        if was_healthy and self.problems:
            _say(f"Memory has a problem. {problem}")
        elif not was_healthy and not self.problems:
            _say("Memory is working again.")


def _say(text: str) -> None:
    with suppress(OSError):  # DSH, whose stderr this is, may have exited.
        print(f"dsh-honcho: {text}", file=sys.stderr, flush=True)
