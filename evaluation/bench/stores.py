"""Builds the benchmark's stores with `dsh-honcho import`, and caches them between runs."""

import functools
import hashlib
import itertools
import json
import os
import random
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

from dsh_honcho_sdk._search.arrays import Array
from dsh_honcho_sdk._search.model import Model
from dsh_honcho_sdk._search.model_files import TOKENIZER, find_weights, model_folder
from dsh_honcho_sdk._store import schema, vectors
from dsh_honcho_sdk._text import analysis
from evaluation.bench import synthetic

CACHE = Path("evaluation-results", "cache")

PROJECT = "synthetic"

_CHUNK, _EMBEDDED_TEXTS, _PASSAGE_CHARS = 10_000, 500, 600


def configure(folder: Path, **provider: str) -> Path:
    """Write a configuration for a store in `folder`: the defaults, with capture and recall on."""
    settings = {
        "provider": {"stateRoot": str(folder / "state"), **provider},
        "agentMemory": {"capture": "completed-root-turns", "recall": "first-root-step"},
    }
    folder.mkdir(parents=True, exist_ok=True)
    (config := folder / "config.toml").write_text(tomlkit.dumps(settings), encoding="utf-8")
    return config


def timed_import(folder: Path, turns: int, model: str = "") -> dict[str, float]:
    """Import synthetic turns, and return the time that the command took."""
    config, source = configure(folder, embeddingModel=model), folder / "rows.jsonl"
    with source.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(row) + "\n" for row in synthetic.rows(PROJECT, turns))
    command = [Path(sys.executable).with_name("dsh-honcho"), "--config", config, "import", source]
    start, cpu = time.perf_counter(), _cpu_of_children()
    done = subprocess.run(command, check=False, capture_output=True, encoding="utf-8")
    seconds = {"seconds": time.perf_counter() - start, "CPU seconds": _cpu_of_children() - cpu}
    if done.returncode:
        raise SystemExit(done.stderr)
    source.unlink()
    return seconds


def _cpu_of_children() -> float:
    """Windows reports 0."""
    return os.times().children_user + os.times().children_system


@functools.cache
def model() -> Model:
    return Model(find_weights(synthetic.MODEL), model_folder(synthetic.MODEL) / TOKENIZER)


class Stores:
    """The stores that are timed, by their number of turns."""

    def __init__(self, cache: Path) -> None:
        self.cache = cache.absolute()
        self.cache.mkdir(parents=True, exist_ok=True)

    def config(self, turns: int) -> Path:
        """Return the configuration of a store of `turns`, which is built unless it is cached."""
        folder = self.cache / f"ours-{turns}"
        stamp = folder / f"built-{_format()}"
        with FileLock(folder.with_suffix(".lock")):
            if not stamp.exists():
                shutil.rmtree(folder, ignore_errors=True)
                timed_import(folder, turns)
                self._add_vectors(folder / "state" / "memory.sqlite3")
                stamp.touch()
        return configure(folder)

    def copy(self, turns: int, folder: Path) -> Path:
        """Like `config`, for a copy in `folder` that may be written to."""
        shutil.copytree(self.config(turns).with_name("state"), folder / "state")
        return configure(folder, projectId=PROJECT)

    def vectors(self) -> Iterator[Array]:
        """Yield vectors of signed bytes without end, each the mean of two that the model made.

        Embedding every passage would take an hour, and a search does the same work on these.
        """
        texts = [synthetic.turn(3 * n)[1][:_PASSAGE_CHARS] for n in range(_EMBEDDED_TEXTS)]
        path = self.cache / f"vectors-{digest(model().id, texts)}"
        if not path.exists():
            path.with_suffix(".tmp").write_bytes(b"".join(model().embed_passages(texts)))
            path.with_suffix(".tmp").replace(path)
        originals = list(np.fromfile(path, np.int8).reshape(len(texts), -1).astype(np.int16))
        rng = random.Random(0)
        while True:
            yield np.rint(sum(rng.sample(originals, 2)) / 2).astype(np.int8)

    def _add_vectors(self, database: Path) -> None:
        made = map(bytes, self.vectors())
        with closing(sqlite3.connect(database)) as db, db:
            while batch := vectors.missing(db, model().id, None, _CHUNK):
                vectors.add(db, model().id, batch, list(itertools.islice(made, len(batch))))


@functools.cache
def _format() -> str:
    """Return a cache key for what determines a store's content."""
    return digest(
        Path(schema.__file__).read_bytes(), analysis.VERSION, list(synthetic.rows(PROJECT, 30))
    )


def digest(*values: object) -> str:
    """Return a cache key for these inputs."""
    return hashlib.sha256(" ".join(map(str, values)).encode()).hexdigest()[:16]
