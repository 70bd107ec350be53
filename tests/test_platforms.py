"""A clone installs from wheels alone on each platform, with all that has a wheel there."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging import tags
from packaging.markers import Marker
from packaging.utils import parse_wheel_filename

ROOT = Path(__file__).parents[1]
LOCKED = tomllib.loads((ROOT / "uv.lock").read_text(encoding="utf-8"))["package"]
EMBEDDINGS, DSH = "onnxruntime", "deepseek-harness-runtime-bin"
BUILDS_WITHOUT_A_COMPILER = {"pyyaml"}


def glibc(machine, newest=28):
    older = [f"manylinux1_{machine}", f"manylinux2010_{machine}", f"manylinux2014_{machine}"]
    return [*older, *(f"manylinux_2_{minor}_{machine}" for minor in range(5, newest + 1))]


PLATFORMS = {
    ("linux", "x86_64"): glibc("x86_64"),
    ("linux", "aarch64"): glibc("aarch64"),
    ("darwin", "arm64"): list(tags.mac_platforms((14, 0), "arm64")),
    ("darwin", "x86_64"): list(tags.mac_platforms((14, 0), "x86_64")),
    ("win32", "AMD64"): ["win_amd64"],
    ("win32", "ARM64"): ["win_arm64"],
}


def installed(environment):
    """Follow the lock from the workspace's root, as `uv sync` does."""
    found, waiting, seen = {}, [{"name": "dsh-honcho-workspace"}], []
    while waiting:
        need = waiting.pop()
        if need in seen or not Marker(need.get("marker", "os_name != ''")).evaluate(environment):
            continue
        seen.append(need)
        (package,) = (
            each
            for each in LOCKED
            if each["name"] == need["name"] and need.get("version") in (None, each.get("version"))
        )
        found[package["name"]] = package
        waiting += package.get("dependencies", [])
        waiting += package.get("dev-dependencies", {}).get("dev", [])
        for extra in need.get("extra", []):
            waiting += package["optional-dependencies"][extra]
    return found


@pytest.mark.parametrize("minor", range(11, 16))
@pytest.mark.parametrize(("system", "machine"), PLATFORMS)
def test_the_lock_has_a_wheel_of_all_that_it_installs(system, machine, minor):
    packages = installed(
        {
            "sys_platform": system,
            "platform_machine": machine,
            "os_name": "nt" if system == "win32" else "posix",
            "python_version": f"3.{minor}",
            "python_full_version": f"3.{minor}.0",
        }
    )
    # For Python 3.15, orjson has wheels only from glibc 2.39.
    platforms = (
        glibc(machine, 39) if (system, minor) == ("linux", 15) else PLATFORMS[system, machine]
    )
    usable = {
        *tags.cpython_tags((3, minor), [f"cp3{minor}"], platforms),
        *tags.compatible_tags((3, minor), f"cp3{minor}", platforms),
    }
    without_a_wheel = {
        name
        for name, package in packages.items()
        if "registry" in package["source"]
        and not any(
            usable & parse_wheel_filename(wheel["url"].rpartition("/")[2])[3]
            for wheel in package.get("wheels", [])
        )
    }
    assert without_a_wheel <= BUILDS_WITHOUT_A_COMPILER
    newest_with_embeddings = 13 if (system, machine) == ("darwin", "x86_64") else 14
    assert (EMBEDDINGS in packages) == (minor <= newest_with_embeddings)
    assert (DSH in packages) == (machine != "ARM64")


@pytest.mark.skipif(sys.platform != "linux", reason="turns this Linux into one without glibc")
def test_a_clone_installs_on_musl_without_what_needs_glibc(tmp_path):
    clone = tmp_path / "clone"
    shutil.copytree(ROOT / "packages", clone / "packages", ignore=shutil.ignore_patterns("tests"))
    for name in ("pyproject.toml", "uv.lock"):
        shutil.copy(ROOT / name, clone)
    # This module is the standard way for a system to say that it cannot use manylinux wheels.
    (tmp_path / "_manylinux.py").write_text("def manylinux_compatible(*_): return False\n")
    environment = {
        name: value
        for name, value in os.environ.items()
        if name not in {"UV_LOCKED", "UV_FROZEN", "UV_PROJECT_ENVIRONMENT", "VIRTUAL_ENV"}
    }
    target = ["--python", sys.executable, "--python-platform", "x86_64-unknown-linux-musl"]
    plan = subprocess.run(
        ["uv", "sync", "--dry-run", "--color=never", *target],
        cwd=clone,
        env=environment | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        encoding="utf-8",
    )
    assert plan.returncode == 0, plan.stderr
    names = set(re.findall(r"^ \+ ([\w-]+)", plan.stderr, re.MULTILINE))
    assert {"dsh-honcho-bundle", "numpy"} <= names
    assert not names & {EMBEDDINGS, DSH}


def test_the_clone_asks_uv_for_the_pythons_that_have_embeddings():
    request = (ROOT / ".python-versions").read_text(encoding="utf-8").splitlines()[-1]
    wheels = str([package["wheels"] for package in LOCKED if package["name"] == EMBEDDINGS])
    minors = [int(minor) for minor in re.findall(r"-cp3(\d+)-", wheels)]
    assert request == f"cpython>=3.{min(minors)},<3.{max(minors) + 1}"
