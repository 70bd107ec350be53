"""Finds, verifies and loads the files of the embedding model."""

import hashlib
import importlib.util
import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import platformdirs

from dsh_honcho import UnavailableError

if TYPE_CHECKING:
    from dsh_honcho_sdk._search.model import Model

TOKENIZER = "tokenizer.json"
_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")  # Smallest first.


class Pin(NamedTuple):
    """A revision of a public model, and the SHA-256 digest of each of its files."""

    revision: str
    digests: dict[str, str]


_PINS = {
    "Xenova/all-MiniLM-L6-v2": Pin(
        "751bff37182d3f1213fa05d7196b954e230abad9",
        {
            TOKENIZER: "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
            _WEIGHTS[0]: "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
            _WEIGHTS[1]: "759c3cd2b7fe7e93933ad23c4c9181b7396442a2ed746ec7c1d46192c469c46e",
        },
    )
}


def is_folder(model: str) -> bool:
    """Return whether `model` is the user's own folder, and not a Hugging Face name."""
    return model.startswith("~") or Path(model).is_absolute()


def model_folder(model: str) -> Path:
    """Return the folder of `model`: the user's own, or one in the cache for a Hugging Face name."""
    if is_folder(model):
        return Path(model).expanduser()
    return _cache() / "models" / model.replace("/", "--")


def find_weights(model: str) -> Path | None:
    """Return the path of the model's weights, or None if there are none."""
    folder = model_folder(model)
    return next((folder / name for name in _WEIGHTS if (folder / name).is_file()), None)


def wrong_files(model: str) -> list[str]:
    """Name the files of a pinned model that are missing, or that differ from their digests."""
    if not (pin := _PINS.get(model)):
        return []
    folder, present = model_folder(model), find_weights(model)
    weights = next((name for name in pin.digests if folder / name == present), _WEIGHTS[0])
    return [name for name in (TOKENIZER, weights) if _digest(folder / name) != pin.digests[name]]


def require_runtime() -> Path:
    """Return the path of onnxruntime, or raise `UnavailableError` if it is not installed."""
    if (spec := importlib.util.find_spec("onnxruntime")) and spec.origin:
        return Path(spec.origin)
    raise unavailable(
        "onnxruntime is not installed",
        "Search by meaning needs dsh-honcho-sdk[embeddings], and a Python and a platform that "
        "onnxruntime supports: see docs/operations.md. Everything else works without it.",
    )


class ModelFiles(NamedTuple):
    """The paths of a model's files. Instances compare unequal once a file has changed."""

    name: str
    weights: Path
    tokenizer: Path
    checked_file: Path
    """An empty file that exists if these exact files have passed their checks on this runtime.

    It lets a new process report on the model without loading it.
    """

    @classmethod
    def find(cls, name: str) -> "ModelFiles":
        """Locate the files without reading them. Raise `UnavailableError` if one is missing."""
        runtime, tokenizer = require_runtime(), model_folder(name) / TOKENIZER
        with suppress(OSError):
            if weights := find_weights(name):
                stats = [path.stat() for path in (weights, tokenizer, runtime)]
                state = name, [(s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in stats]
                mark = hashlib.sha256(repr(state).encode()).hexdigest()
                return cls(name, weights, tokenizer, _cache() / "checked" / mark)
        raise unavailable(
            f"the embedding model {name} is missing",
            f"Put {TOKENIZER} and model.onnx in that folder, then run `dsh-honcho install`."
            if is_folder(name)
            else "Run `dsh-honcho install` to fetch it.",
        )

    def are_checked(self) -> bool:
        return os.access(self.checked_file, os.F_OK)  # `Path.exists` raises if access is denied.

    def load(self) -> "Model":
        """Load the model, checking it the first time. Raise `UnavailableError` if it fails."""
        checked = self.are_checked()
        if not checked and (wrong := wrong_files(self.name)):
            raise self.reject(f"{wrong[0]} does not match its SHA-256 digest")
        try:
            from dsh_honcho_sdk._search.model import Model  # Slow to import, and optional.

            model = Model(self.weights, self.tokenizer)
            if not checked:
                model.check()
        except Exception as error:  # onnxruntime and tokenizers raise bare exceptions.
            raise self.reject(f"{type(error).__name__}: {str(error).strip()[:200]}") from error
        with suppress(OSError):  # With a read-only cache, each process checks for itself.
            self.checked_file.parent.mkdir(parents=True, exist_ok=True)
            self.checked_file.touch()
        return model

    def reject(self, reason: str) -> UnavailableError:
        """Mark the files as unchecked, and return an error that states `reason`."""
        with suppress(OSError):
            self.checked_file.unlink()
        remedy = (
            "Replace its files" if is_folder(self.name) else "Run `dsh-honcho install` to repair it"
        )
        return unavailable(
            f"the embedding model {self.name} cannot be loaded or run ({reason})",
            f"{remedy}, or name another sentence encoder in embeddingModel.",
        )


def unavailable(reason: str, next_step: str) -> UnavailableError:
    return UnavailableError(
        "model_unavailable", f"Search goes by words alone: {reason}.", next_step
    )


def _cache() -> Path:
    return platformdirs.user_cache_path("dsh-honcho", appauthor=False)


def _digest(path: Path) -> str | None:
    with suppress(OSError), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
    return None


def fetch_model(model: str) -> None:
    """Download `model` unless a working copy exists. An empty name means no model.

    Progress goes to stderr. `UnavailableError` explains why search will use keywords only.
    """
    if not model:
        return
    require_runtime()
    if not is_folder(model) and (wanted := _files_to_fetch(model)):
        # Imports httpx, which is slow.
        from dsh_honcho_sdk._search.model_download import DownloadError, download

        try:
            download(model, wanted, model_folder(model), *_PINS.get(model, ("main", {})))
        except DownloadError as error:
            reason, next_step = error.args
            raise unavailable(f"{model} could not be downloaded {reason}", next_step) from error
    _check(model)


def _files_to_fetch(model: str) -> list[tuple[str, ...]]:
    """For each file that is needed, list the names under which the hub may have it."""
    if model in _PINS:
        return [(name,) for name in wrong_files(model)]
    with suppress(UnavailableError):
        _check(model)
        return []
    return [(TOKENIZER,), _WEIGHTS]


def _check(model: str) -> None:
    if not (files := ModelFiles.find(model)).are_checked():
        files.load()
