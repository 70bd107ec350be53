"""Defines `doctor`'s results, and checks DSH: its version, the plugin's row and its Python."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Literal

from dsh_honcho import HOW_TO_UPGRADE, DshHonchoError
from dsh_honcho_bundle._patch import read_rows
from dsh_honcho_bundle._text_files import BOM, read_text
from dsh_honcho_bundle.dsh._loader import bridge_url_in, loader_beside, path_of

_OLDEST, _NEWEST = "0.1.0", "0.2.1"
"""The releases of DSH that the tests run on."""
_TIMEOUT_SECONDS = 30
_REINSTALL = "Run `dsh-honcho install`, and start DSH again."


@dataclass(frozen=True, slots=True)
class Check:
    """One line of what `doctor` prints."""

    name: str
    status: Literal["ok", "warning", "failed", "skipped"]
    detail: str
    fix: str | None = None
    """What the user should do. Every warning and failure has a fix."""


def failed(name: str, error: DshHonchoError) -> Check:
    """Turn the error that a real command would raise into a failed check."""
    return Check(name, "failed", error.cause, error.next_step or "Correct that, and check again.")


def check_row(patch_file: Path, config_file: Path, *, is_expected: bool) -> Iterator[Check]:
    """Check the plugin's row. A missing DSH home is only a warning, unless `is_expected`."""
    if not (is_expected or os.path.lexists(patch_file.parent)):
        detail = f"DSH has no home at {patch_file.parent}. MCP and Python work without it."
        yield Check("dsh_row", "warning", detail, "To use DSH, run `dsh-honcho install`.")
        return
    try:
        rows = read_rows(read_text(patch_file) or "", patch_file)
    except DshHonchoError as error:
        yield failed("dsh_row", error)
        return
    match rows:
        case [{"name": str(plugin), "config": {"command": [str(python), *_], "config": str(file)}}]:
            if rows[0].get("disabled") in ("true", "True", "TRUE"):
                fix = "Take `disabled: true` out, and start DSH again."
                yield Check("dsh_row", "failed", f"{patch_file} disables dsh-honcho.", fix)
            else:
                yield _check_files(patch_file, plugin, Path(file), config_file)
            yield _check_interpreter(python)
        case _:
            fault = "a damaged or repeated" if rows else "no"
            detail = f"{patch_file} has {fault} row of dsh-honcho, so DSH has no memory."
            yield Check("dsh_row", "failed", detail, _REINSTALL)


def _check_files(patch_file: Path, plugin: str, row_config: Path, checked: Path) -> Check:
    files = [path_of(plugin), row_config]
    has_loader = files[0].name == loader_beside(patch_file).name
    if has_loader and os.path.isfile(files[0]):  # noqa: PTH113 - see below.
        try:
            bridge = bridge_url_in(read_text(files[0]) or "")
        except DshHonchoError as error:
            return failed("dsh_row", error)
        if bridge is None:
            return Check("dsh_row", "failed", f"The loader {files[0]} is damaged.", _REINSTALL)
        files.append(path_of(bridge))
    for file in files:
        if not os.path.isfile(file):  # noqa: PTH113 - Path.is_file can raise.
            return Check("dsh_row", "failed", f"The row needs {file}, which is gone.", _REINSTALL)
    if row_config.resolve() != checked.resolve():
        fix = f"Check that one with --config, or switch DSH to this one. {_REINSTALL}"
        return Check("dsh_row", "warning", f"DSH reads another configuration, {row_config}.", fix)
    if not has_loader:
        detail = f"{patch_file} loads dsh-honcho, but DSH may not start if {files[0]} is moved."
        return Check("dsh_row", "warning", detail, _REINSTALL)
    return Check("dsh_row", "ok", f"{patch_file} loads dsh-honcho.")


def _check_interpreter(python: str) -> Check:
    if _output([python, "-E", "-P", "-c", "import dsh_honcho_bundle.dsh._process"]) is None:
        return Check("interpreter", "failed", f"{python} cannot load dsh-honcho.", _REINSTALL)
    return Check("interpreter", "ok", f"{python} loads dsh-honcho.")


def check_version(dsh_home: Path) -> Check:
    found = re.search(r"(\d+\.\d+\.\d+)[\w.-]*", _version(dsh_home))
    if found is None:
        fix = "If DSH is not installed, install it. dsh-honcho does not include it."
        return Check("dsh_version", "warning", "No `dsh` on PATH reports a version.", fix)
    if _numbers(found[1]) < _numbers(_OLDEST):
        return Check("dsh_version", "failed", f"{found[0]} is too old.", "Upgrade DSH.")
    if _numbers(found[1]) > _numbers(_NEWEST):
        detail = f"{found[0]} is newer than the last that was tested, {_NEWEST}."
        fix = f"Nothing is needed unless /memory shows a fault. {HOW_TO_UPGRADE}"
        return Check("dsh_version", "warning", detail, fix)
    return Check("dsh_version", "ok", f"{found[0]} is supported.")


def is_in_env_file(dsh_home: Path, name: str) -> bool:
    """Return whether DSH passes the worker the variable `name` from its own `.env`."""
    with suppress(DshHonchoError):
        text = read_text(dsh_home / ".env") or ""
        return bool(re.search(rf"(?m)^ *(export )?{name} *= *\S", text.removeprefix(BOM)))
    return False


def _version(dsh_home: Path) -> str:
    """Return the version of the `dsh` on PATH, or else of DSH's Python package."""
    if dsh := shutil.which("dsh"):
        quiet = {"DSH_HOME": str(dsh_home), "DSH_TELEMETRY_DISABLED": "1"}
        return _output([dsh, "--version"], {**os.environ, **quiet}) or ""
    with suppress(metadata.PackageNotFoundError):
        return metadata.version("deepseek-harness-sdk")
    return ""


def _numbers(version: str) -> list[int]:
    return [int(number) for number in version.split(".")]


def _output(command: list[str], environ: Mapping[str, str] | None = None) -> str | None:
    """Return a command's output, or None if it fails."""
    with suppress(OSError, ValueError, subprocess.SubprocessError):
        return subprocess.run(
            command,
            env=environ,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_TIMEOUT_SECONDS,
            check=True,
        ).stdout
    return None
