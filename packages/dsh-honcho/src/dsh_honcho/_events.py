"""`agent_events`: a bounded, content-free log that integrators can subscribe to."""

import json
import logging
import os
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from dsh_honcho._errors import HOW_TO_UPGRADE, StorageError
from dsh_honcho._files import make_private_folder, retry_while_in_use
from dsh_honcho._settings import Json

_FORMAT = 1
_FILE_BYTES = 256 * 1024

log = logging.getLogger("dsh_honcho")


class EventLog:
    """Keeps the latest events in two files under `folder`, or nowhere if it is None."""

    def __init__(self, folder: Path | None = None) -> None:
        names = ("agent_events.1.jsonl", "agent_events.jsonl")
        self._files = [folder / name for name in names] if folder else []
        self._listeners: dict[object, Callable[[Json], object]] = {}

    def subscribe(self, listener: Callable[[Json], object]) -> Callable[[], object]:
        """Call `listener` with each event of this process. Call the result to unsubscribe."""
        token = object()
        self._listeners[token] = listener
        return lambda: self._listeners.pop(token, None)

    def emit(self, type: str, fields: Json) -> None:
        """Log an event and notify the listeners. A full disk or a failing listener is ignored."""
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        event = {"format": _FORMAT, "time": now, "type": type, **fields}
        if self._files:
            with suppress(OSError):
                self._append(json.dumps(event))
        for listener in tuple(self._listeners.values()):
            try:
                listener(dict(event))
            except Exception as error:  # noqa: BLE001 - A listener must not fail a write.
                log.warning("An event listener failed (%s).", error.__class__.__name__)

    def read(self) -> list[Json]:
        """Return the events of all processes, oldest first."""
        events = []
        for file in self._files:
            with suppress(FileNotFoundError):
                for line in retry_while_in_use(file.read_bytes).splitlines():
                    with suppress(ValueError):  # A crash can leave a partial line.
                        events.append(json.loads(line))
        for event in events:
            if not isinstance(event, dict) or event.get("format") != _FORMAT:
                raise StorageError(
                    "unknown_format",
                    f"The event log {self._files[-1]} has a format other than {_FORMAT}.",
                    HOW_TO_UPGRADE,
                )
        return events

    def _append(self, line: str) -> None:
        older, newer = self._files
        make_private_folder(newer.parent)
        with open(newer, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(f"{line}\n".encode())
            full = file.tell() > _FILE_BYTES
        if full:
            newer.replace(older)  # If Windows refuses because of a reader, the next event retries.
