"""Runs mem0, the system that we compare with, in a separate environment made by uv."""

import itertools
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from dsh_honcho_sdk._search.model_files import TOKENIZER, find_weights, model_folder
from evaluation.bench import synthetic
from evaluation.bench.stores import PROJECT, Stores, digest

_DEFAULT = ("mem0ai==2.2.1", "qdrant-client==1.21.0", "onnxruntime==1.32.0", "tokenizers==1.0.1")
_BEST = (*_DEFAULT, "spacy==3.8.21", "fastembed==0.10.1")


def first_line(command: list[Any], job: object, **options: Any) -> tuple[Any, float]:
    """Send `job` to a process as JSON. Return its answer, and the seconds from start to answer."""
    start = time.perf_counter()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, **pipes, **options) as process:
        process.stdin.write(json.dumps(job).encode())
        process.stdin.close()
        line, seconds = process.stdout.readline(), time.perf_counter() - start
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return json.loads(line), seconds


class Rival:
    """A default install of mem0, or one with spaCy and BM25 if en_core_web_sm is given."""

    def __init__(self, cache: Path, spacy_model: Path | None = None) -> None:
        self.name = "mem0 with spaCy and BM25" if spacy_model else "mem0"
        self._cache, self._spacy_model = cache.absolute(), spacy_model
        self._pins = _BEST if spacy_model else _DEFAULT
        if spacy_model and not any(spacy_model.glob("en_core_web_sm-*.dist-info")):
            raise SystemExit(f"en_core_web_sm is not installed in {spacy_model}.")

    def run(self, *calls: tuple[Any, ...]) -> tuple[list[Any], float]:
        """Make `calls` in a new process: each a store's folder, a method of `Mem0`, arguments."""
        job = {
            "home": str(self._cache / "mem0-home"),
            "model": [
                str(find_weights(synthetic.MODEL)),
                str(model_folder(synthetic.MODEL) / TOKENIZER),
            ],
            "best": bool(self._spacy_model),
            "calls": [(str(folder), *rest) for folder, *rest in calls],
        }
        command = [self._python(), "-P", "-Wignore", Path(__file__).with_name("mem0_job.py")]
        return first_line(
            command, job, env={**os.environ, "PYTHONPATH": str(self._spacy_model or "")}
        )

    def cache_file(self, name: str, inputs: object) -> Path:
        """Name a file for results that depend only on `inputs` and on this install of mem0."""
        self._cache.mkdir(parents=True, exist_ok=True)
        return self._cache / f"mem0-{name}-{digest(self._pins, synthetic.MODEL, inputs)}.json"

    def store(self, turns: int) -> Path:
        """Return the folder of a store of synthetic turns, each put there by mem0's own add."""
        folder = self._cache / f"mem0-{turns}"
        texts = [row["text"] for row in synthetic.rows(PROJECT, turns)]
        if not (stamp := folder / f"built-{digest(_DEFAULT, texts)}").exists():
            shutil.rmtree(folder, ignore_errors=True)
            made = itertools.islice(Stores(self._cache).vectors(), len(texts))
            vectors = [vector.tolist() for vector in made]
            self.run((folder, "load", dict(enumerate(texts)), vectors))
            stamp.touch()
        return folder

    def _python(self) -> Path:
        folder = self._cache / f"venv-{digest(self._pins)}"
        python = folder / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
        if not (stamp := folder / "built").exists():
            uv = ["uv", "--quiet"]
            subprocess.run([*uv, "venv", "--clear", "-p", sys.executable, folder], check=True)
            install = ["pip", "install", "--compile-bytecode", "-p", python, *self._pins]
            subprocess.run([*uv, *install], check=True)
            stamp.touch()
        return python
