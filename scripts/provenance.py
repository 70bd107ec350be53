"""Bring the libraries of provenance/upstreams.json up to date, and write THIRD_PARTY_NOTICES.md.

Versions come from uv.lock, and licences from the installed metadata. The file's `upstreams` are
edited by hand. With `--check` it writes nothing, and fails if either file is out of date.
"""

import json
import sys
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from importlib.metadata import metadata
from itertools import chain
from pathlib import Path

ROOT = Path(__file__).parents[1]
UPSTREAMS = ROOT / "provenance" / "upstreams.json"
NOTICES = ROOT / "THIRD_PARTY_NOTICES.md"

INTRODUCTION = """\
<!-- Written by scripts/provenance.py. Edit provenance/upstreams.json, then run that script. -->

# Third-party notices

dsh-honcho is licensed under [Apache-2.0](LICENSE). Its distributions hold no third-party code,
model or data set. What follows is installed, downloaded or run separately, under its own licence.

## Built for, and tested against

| Name | Version or revision | Licence | Use |
|---|---|---|---|"""

LIBRARIES = """
## Libraries

These are the direct dependencies, extras included, with the licence that each one's metadata
declares. Two versions are for different Pythons. [uv.lock](uv.lock) also lists what they depend on.

| Name | Locked version | Licence | Required by |
|---|---|---|---|"""


def libraries() -> Iterator[dict]:
    locked = tomllib.loads((ROOT / "uv.lock").read_text(encoding="utf-8"))["package"]
    ours = {package["name"]: package for package in locked if "editable" in package["source"]}
    users = defaultdict(set)
    for name, package in ours.items():
        extras = package.get("optional-dependencies", {}).values()
        for need in chain(package["dependencies"], *extras):
            users[need["name"]].add(name)
    for name in sorted(users.keys() - ours.keys()):
        yield {
            "name": name,
            "versions": [package["version"] for package in locked if package["name"] == name],
            "licence": licence_of(name),
            "required_by": sorted(users[name]),
        }


def licence_of(name: str) -> str:
    declared = metadata(name)
    classifiers = [c for c in declared.get_all("Classifier", []) if c.startswith("License ::")]
    classified = ", ".join(classifier.rpartition(" :: ")[2] for classifier in classifiers)
    return declared.get("License-Expression") or declared.get("License") or classified


def notices(provenance: dict) -> Iterator[str]:
    yield INTRODUCTION
    for item in provenance["upstreams"]:
        name = f"[{item['name']}]({item['source']})"
        yield row(name, item["version"], item["licence"] or "unknown", item["use"])
    yield LIBRARIES
    for item in provenance["libraries"]:
        versions, users = ", ".join(item["versions"]), ", ".join(item["required_by"])
        yield row(item["name"], versions, item["licence"], users)


def row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def main() -> None:
    provenance = json.loads(UPSTREAMS.read_text(encoding="utf-8"))
    provenance["libraries"] = list(libraries())
    texts = {UPSTREAMS: json.dumps(provenance, indent=2), NOTICES: "\n".join(notices(provenance))}
    for file, text in texts.items():
        if "--check" not in sys.argv:
            file.write_text(f"{text}\n", encoding="utf-8", newline="\n")
        elif file.read_text(encoding="utf-8") != f"{text}\n":
            sys.exit(f"{file.name} is out of date. Run `uv run python scripts/provenance.py`.")


if __name__ == "__main__":
    main()
