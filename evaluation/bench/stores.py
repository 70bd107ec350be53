"""Builds the benchmark's stores with `dsh-honcho import`, and caches them between runs."""

import functools
import hashlib
import json
import shutil
import sqlite3
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
import tomlkit
from filelock import FileLock

import dsh_honcho_sdk
from dsh_honcho_sdk._search.arrays import Array
from dsh_honcho_sdk._search.model import Model
from dsh_honcho_sdk._search.model_files import TOKENIZER, find_weights, model_folder
from dsh_honcho_sdk._store import vectors
from evaluation.bench import synthetic

CACHE = Path("evaluation-results", "cache")

LARGE, SMALL, SMALL_SIZE = "large", "small", 1000
"""The two projects of each synthetic store."""

_CHUNK = 10_000
_FORMAT_SOURCES = ("_store/schema.py", "_store/passages.py", "_text/analysis.py")


def configure(folder: Path, **provider: str) -> Path:
    """Write a configuration for a store in `folder`: the defaults, with capture and recall on."""
    settings = {
        "provider": {"stateRoot": str(folder / "state"), **provider},
        "agentMemory": {"capture": "completed-root-turns", "recall": "first-root-step"},
    }
    folder.mkdir(parents=True, exist_ok=True)
    (config := folder / "config.toml").write_text(tomlkit.dumps(settings), encoding="utf-8")
    return config


def timed_import(folder: Path, sizes: dict[str, int], model: str = "") -> float:
    """Import synthetic projects of `sizes`, and return the seconds that the command took."""
    config, source = configure(folder, embeddingModel=model), folder / "rows.jsonl"
    with source.open("w", encoding="utf-8") as file:
        for project, size in sizes.items():
            file.writelines(json.dumps(row) + "\n" for row in synthetic.rows(project, size))
    command = [Path(sys.executable).with_name("dsh-honcho"), "--config", config, "import", source]
    start = time.perf_counter()
    done = subprocess.run(command, check=False, capture_output=True, encoding="utf-8")
    seconds = time.perf_counter() - start
    if done.returncode:
        raise SystemExit(done.stderr)
    source.unlink()
    return seconds


@functools.cache
def model() -> Model:
    return Model(find_weights(synthetic.MODEL), model_folder(synthetic.MODEL) / TOKENIZER)


class Stores:
    """Vectors are kept apart from stores, so that a new store format costs only an import."""

    def __init__(self, cache: Path) -> None:
        self.cache = cache.absolute()
        self.cache.mkdir(parents=True, exist_ok=True)

    def config(self, size: int) -> Path:
        """Return the configuration of a store whose large project has `size` memories."""
        folder = self.cache / f"ours-{size}"
        stamp = folder / f"built-{_format()}"
        with FileLock(folder.with_suffix(".lock")):
            if not stamp.exists():
                shutil.rmtree(folder, ignore_errors=True)
                timed_import(folder, {LARGE: size, SMALL: SMALL_SIZE})
                self._add_vectors(folder / "state" / "memory.sqlite3", max(size, SMALL_SIZE))
                stamp.touch()
        return configure(folder)

    def copy(self, size: int, folder: Path) -> Path:
        """Like `config`, for a copy in `folder` that may be written to."""
        shutil.copytree(self.config(size).with_name("state"), folder / "state")
        return configure(folder, projectId=LARGE)

    def vectors(self, count: int) -> Iterator[Array]:
        """Return the vectors of the first `count` synthetic memories, as signed bytes."""
        texts = synthetic.texts(synthetic.EMBEDDED)
        path = self.cache / f"vectors-{digest(model().id, texts)}"
        if not path.exists():
            path.with_suffix(".tmp").write_bytes(b"".join(model().embed_passages(texts)))
            path.with_suffix(".tmp").replace(path)
        originals = np.fromfile(path, np.int8).reshape(len(texts), -1).astype(np.int16)
        for first, second in map(synthetic.parents, range(count)):
            yield np.rint((originals[first] + originals[second]) / 2).astype(np.int8)

    def _add_vectors(self, database: Path, count: int) -> None:
        known = dict(zip(synthetic.texts(count), map(bytes, self.vectors(count)), strict=True))
        with closing(sqlite3.connect(database)) as db, db:
            while batch := vectors.missing(db, model().id, None, _CHUNK):
                found = [known.get(p.text) or model().embed_passages([p.text])[0] for p in batch]
                vectors.add(db, model().id, batch, found)


@functools.cache
def _format() -> str:
    """Return a cache key for the source code that determines a store's content."""
    sdk = Path(dsh_honcho_sdk.__file__).parent
    sources = [(sdk / name).read_bytes() for name in _FORMAT_SOURCES]
    return digest(sources, synthetic.texts(synthetic.EMBEDDED + 100))


def digest(*values: object) -> str:
    """Return a cache key for these inputs."""
    return hashlib.sha256(" ".join(map(str, values)).encode()).hexdigest()[:16]
