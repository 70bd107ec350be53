"""Build the six distributions, and test each in an environment that holds nothing else.

Each is installed with and without its extras, on the oldest and the newest Python found, with the
lowest and the newest dependencies. Then the demo runs from the wheels and from a git URL.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from importlib.metadata import metadata
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

ROOT = Path(__file__).resolve().parents[1]
PROJECTS = {folder.name: metadata(folder.name) for folder in sorted(ROOT.glob("packages/*"))}
BUNDLE = "dsh-honcho-bundle"
TARGETS = (*PROJECTS, "dsh-honcho[testing]", "dsh-honcho-sdk[embeddings]")
RESOLUTIONS = ("lowest-direct", "highest")

ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if not name.startswith(("DSH_", "HONCHO_", "PYTHON", "UV_LOCKED", "VIRTUAL_ENV"))
} | {"DSH_TELEMETRY_DISABLED": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "ORT_DISABLE_TELEMETRY": "1"}


def run(*command: str | Path, cwd: Path = ROOT, **variables: str) -> str:
    """Return a command's standard output, or raise `CalledProcessError`."""
    return subprocess.run(
        command,
        cwd=cwd,
        env=ENVIRONMENT | variables,
        capture_output=True,
        encoding="utf-8",
        check=True,
    ).stdout


def find_pythons() -> dict[str, str]:
    """Return the paths of the oldest and the newest supported CPython here, by version."""
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    # pyenv's shims run only the selected version, so its own folders take their place.
    folders = [Path(folder) for folder in os.get_exec_path() if Path(folder) != pyenv / "shims"]
    path = os.pathsep.join(map(str, [*folders, *pyenv.glob("versions/*/bin")]))
    listed = run("uv", "python", "list", "--only-installed", "--output-format=json", PATH=path)
    found = {
        python["version"]: python["path"]
        for python in json.loads(listed)
        if (python["implementation"], python["variant"]) == ("cpython", "default")
    }
    supported = SpecifierSet(PROJECTS[BUNDLE]["Requires-Python"])
    versions = sorted(supported.filter(found, prereleases=False), key=Version)
    return {version: found[version] for version in (versions[0], versions[-1])}


def requirements(target: str, dist: Path) -> Iterator[str]:
    """List `target` and all its requirements, so that `lowest-direct` applies to each.

    Our own packages are named by file: on an index, someone else may own their names.
    """
    wanted = Requirement(target)
    if not (project := PROJECTS.get(wanted.name)):
        yield target
        return
    (wheel,) = dist.glob(f"{wanted.name.replace('-', '_')}-*.whl")
    yield str(wheel)
    for need in map(Requirement, project.get_all("Requires-Dist", [])):
        if not need.marker or any(need.marker.evaluate({"extra": e}) for e in ("", *wanted.extras)):
            need.marker = None
            if need.name == wanted.name:  # It asks for an extra of its own.
                need.extras |= wanted.extras
            if (need.name, need.extras) != (wanted.name, wanted.extras):
                yield from requirements(str(need), dist)


@dataclass(frozen=True)
class Site:
    """A new virtual environment outside the checkout, with user folders of its own."""

    folder: Path

    @classmethod
    def create(cls, parent: Path, python: str) -> "Site":
        site = cls(Path(mkdtemp(dir=parent)))
        run("uv", "venv", "--python", python, cwd=site.folder)
        return site

    def install(self, *arguments: str) -> None:
        run("uv", "pip", "install", "--python", ".venv", *arguments, cwd=self.folder)

    def install_wheel(self, target: str, dist: Path, resolution: str) -> None:
        # An old release may have no wheel for a new Python: the lowest is then the first that has.
        self.install("--only-binary=:all:", "--resolution", resolution, *requirements(target, dist))

    def run(self, program: str, *arguments: str) -> str:
        scripts = self.folder / ".venv" / ("Scripts" if os.name == "nt" else "bin")
        own = {f"XDG_{k}_HOME": str(self.folder / k.lower()) for k in ("CACHE", "CONFIG", "DATA")}
        return run(scripts / program, *arguments, cwd=self.folder, **own)


def run_tests(site: Site, *, target: str, dist: Path, resolution: str, whole: bool) -> str:
    name = Requirement(target).name
    site.install_wheel(target, dist, resolution)
    # Import it before pytest is installed, whose dependencies could hide a missing one.
    site.run("python", "-c", f"from {name.replace('-', '_')} import *")
    site.install("pytest", "anyio", *(["hypothesis"] if whole else []))
    shutil.copytree(ROOT / "packages" / name / "tests", site.folder / "tests")
    tests = "tests" if whole else "tests/test_boundary.py"
    options = ["-o", "anyio_mode=auto", "-k", "not trio"]  # An old anyio would try trio as well.
    return site.run("pytest", "-q", "--tb=short", *options, tests).splitlines()[-1]


def demo_from_wheels(site: Site, *, dist: Path, resolution: str) -> str:
    site.install_wheel(f"{BUNDLE}[dsh]", dist, resolution)
    site.run("dsh-honcho", "demo")
    return "passed"


def demo_from_git(site: Site) -> str:
    """Install the last commit as a user would, whose uv finds the siblings in the same commit."""
    url = f"git+{ROOT.as_uri()}@{run('git', 'rev-parse', 'HEAD').strip()}"
    site.install(f"{BUNDLE}[dsh] @ {url}#subdirectory=packages/{BUNDLE}")
    frozen = run("uv", "pip", "freeze", "--python", ".venv", cwd=site.folder)
    if from_elsewhere := [name for name in PROJECTS if f"{name} @ {url}" not in frozen]:
        sys.exit(f"These did not come from the repository: {', '.join(from_elsewhere)}.")
    site.run("dsh-honcho", "demo")
    return "passed"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--whole", action="store_true", help="run all of each package's own tests")
    parser.add_argument("--only", default="", help="run the checks whose name holds this text")
    options, pythons = parser.parse_args(), find_pythons()
    oldest, newest = min(pythons, key=Version), max(pythons, key=Version)

    with TemporaryDirectory(prefix="dsh-honcho-alone-", ignore_cleanup_errors=True) as temporary:
        root = Path(temporary).resolve()
        dist = root / "dist"
        checks = [(newest, "demo from git", demo_from_git)]
        for version, resolution in zip((oldest, newest), RESOLUTIONS, strict=True):
            demo = partial(demo_from_wheels, dist=dist, resolution=resolution)
            checks.append((version, f"{resolution} demo from wheels", demo))
        for version, resolution, target in product(pythons, RESOLUTIONS, TARGETS):
            whole = options.whole and target != "dsh-honcho-sdk"  # Its suite needs its extra.
            tests = partial(run_tests, target=target, dist=dist, resolution=resolution, whole=whole)
            checks.append((version, f"{resolution} {target}", tests))

        def passes(version: str, name: str, check) -> bool:
            started = time.monotonic()
            try:
                passed, outcome = True, check(Site.create(root, pythons[version]))
            except subprocess.CalledProcessError as error:
                passed, outcome = False, f"FAILED\n{error.stdout}{error.stderr}"
            print(f"{time.monotonic() - started:4.0f} s  {version} {name}: {outcome}", flush=True)
            return passed

        chosen = [check for check in checks if options.only in f"{check[0]} {check[1]}"]
        if not chosen:
            parser.error("no check has such a name")
        # uv builds each wheel from its sdist, so a file that the sdist lacks is missed here.
        subprocess.run(["uv", "build", "-q", "--all-packages", "-o", dist], cwd=ROOT, check=True)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            results = list(pool.map(lambda check: passes(*check), chosen))
    print(f"{sum(results)} of {len(results)} checks passed.")
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
