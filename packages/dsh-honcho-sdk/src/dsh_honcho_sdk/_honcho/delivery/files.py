"""The outbox's files. Each holds one delivery, and is written atomically."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

import orjson
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from dsh_honcho import (
    FORMAT,
    DshHonchoError,
    Record,
    StorageError,
    make_private_folder,
    publish,
    retry_while_in_use,
    sync_folder,
)
from dsh_honcho_sdk._honcho.messages import fingerprint
from dsh_honcho_sdk._store.database import storage_errors

_MAX_FILE_BYTES = 2**20


class Delivery(BaseModel):
    """The content of one outbox file: the records of one write."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    format: Literal["deepseek-honcho/v1"]
    destination: str
    """The workspace's URL. A delivery goes nowhere else unless the operator says so."""
    records: tuple[Record, ...] = Field(min_length=1, max_length=2)
    fingerprints: tuple[str, ...]

    @property
    def id(self) -> str:
        return self.records[0].delivery_id


class BadDelivery(StorageError):
    """Raised for an outbox file that is damaged or of an unknown format."""

    def __init__(self, code: str) -> None:
        super().__init__(code, "A file in the outbox cannot be delivered.")


class Folder:
    """One folder of the outbox. Its files are named by delivery id."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def file(self, delivery_id: str) -> Path:
        return self.path / f"{delivery_id}.json"

    def ids(self) -> set[str]:
        return set(self._ids())

    def is_empty(self) -> bool:
        """Return whether the folder is empty, without listing all of it."""
        return next(self._ids(), None) is None

    def put(self, destination: str, records: tuple[Record, ...]) -> None:
        records = tuple(record.as_shared() for record in records)
        content = {
            "format": FORMAT,
            "destination": destination,
            "records": records,
            "fingerprints": [fingerprint(record) for record in records],
        }
        with storage_errors(self.path):
            make_private_folder(self.path)
            publish(self.file(records[0].delivery_id), orjson.dumps(content))

    def read(self, delivery_id: str) -> Delivery | None:
        """Return the delivery, or None if it has gone. A damaged one raises `BadDelivery`."""
        path = self.file(delivery_id)
        with storage_errors(path), suppress(FileNotFoundError):
            status = path.lstat()
            if status.st_size <= _MAX_FILE_BYTES and stat.S_ISREG(status.st_mode):
                with suppress(PermissionError):
                    return _parse(delivery_id, retry_while_in_use(path.read_bytes))
            raise BadDelivery("invalid_delivery")
        return None

    def move(self, delivery_id: str, to: "Folder") -> None:
        """Move a file unchanged. A missing file is no error: another process moved it first."""
        with storage_errors(to.path), suppress(FileNotFoundError):
            make_private_folder(to.path)
            retry_while_in_use(lambda: self.file(delivery_id).replace(to.file(delivery_id)))
            sync_folder(to.path)

    def copy(self, delivery_id: str, to: "Folder") -> None:
        """Hard-link a file, which needs no disk space. If linking fails, move it instead."""
        with storage_errors(to.path):
            make_private_folder(to.path)
        try:
            to.file(delivery_id).hardlink_to(self.file(delivery_id))
        except FileExistsError:
            pass
        except OSError:
            self.move(delivery_id, to)

    def remove(self, delivery_id: str) -> None:
        with storage_errors(self.path):
            retry_while_in_use(lambda: self.file(delivery_id).unlink(missing_ok=True))

    def _ids(self) -> Iterator[str]:
        with storage_errors(self.path), suppress(FileNotFoundError), os.scandir(self.path) as files:
            for file in files:
                if file.name.endswith(".json") and not file.name.startswith("."):
                    yield file.name.removesuffix(".json")


def _parse(delivery_id: str, content: bytes) -> Delivery:
    try:
        delivery = Delivery.model_validate_json(content)
    except ValidationError as error:
        problems = {(problem["loc"], problem["type"]) for problem in error.errors()}
        newer = (("format",), "literal_error") in problems
        raise BadDelivery("unknown_format" if newer else "invalid_delivery") from None
    except DshHonchoError:  # A scope with a bad id.
        raise BadDelivery("invalid_delivery") from None
    first = delivery.records[0]
    if delivery.fingerprints != tuple(map(fingerprint, delivery.records)) or any(
        (record.delivery_id, record.scope, record.session)
        != (delivery_id, first.scope, first.session)
        or record.created_at.tzinfo is None
        for record in delivery.records
    ):
        raise BadDelivery("inconsistent_delivery")
    return delivery
