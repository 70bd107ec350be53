"""The small plugin that `install` leaves in DSH's home.

Some releases of DSH do not start if a plugin's file is missing. So the row names this loader, which
outlives the environment and imports the bridge from it. The bridge's path may hold the version of
Python, as in `lib/python3.12/site-packages`, so the loader also looks under any other version.
"""

import os
import re
from pathlib import Path
from urllib.request import url2pathname

from dsh_honcho_bundle.dsh import BRIDGE

_VERSIONED_URL = "^(.*/)[^/]+(/site-packages/.*)$"
"""Matches the parts of a URL before and after the folder that is named for Python's version."""

_SOURCE = """\
// Written by `dsh-honcho install`. It lets DSH start even if dsh-honcho is moved or deleted.
import {{ existsSync, readdirSync }} from 'node:fs'

const location = "{url}"
const bridge = await importBridge().catch(withoutMemory)

export const name = 'deepseek-honcho'
export const {{ inject, apply }} = bridge

/** The environment may have been made again, with another version of Python. */
async function importBridge() {{
  const [, lib, rest] = location.match(new RegExp('{versioned}')) ?? []
  const others = lib ? readdirSync(new URL(lib)).map(python => lib + python + rest) : []
  return import([location, ...others].find(url => existsSync(new URL(url))) ?? location)
}}

function withoutMemory(error) {{
  const cause = `${{decodeURI(location)}} cannot be loaded (${{error.code ?? error.name}})`
  const text = `Memory is missing: ${{cause}}.`
    + ' If dsh-honcho was moved, run `dsh-honcho install` from its new place. If it was deleted,'
    + " install it again, or remove the deepseek-honcho entry from cordis.patch.yml in DSH's home."
  const handler = () => ({{ kind: 'error', text }})
  const apply = ctx => {{
    process.stderr.write(`dsh-honcho: ${{text}}\\n`)
    ctx.inject(['commands'], ({{ commands }}) => {{
      const input = {{ hint: 'pause | resume' }} // DSH logs these, and a later import obeys them.
      commands.register({{ name: 'memory', description: 'Show memory status', input, handler }})
    }})
  }}
  return {{ inject: [], apply }}
}}
"""


def loader_beside(patch_file: Path) -> Path:
    """Return the loader's path in the DSH home that holds `patch_file`."""
    return patch_file.with_name("dsh-honcho.mjs")


def loader_source() -> str:
    """Return a loader for the bridge of this environment."""
    return _SOURCE.format(url=BRIDGE.as_uri(), versioned=_VERSIONED_URL)


def bridge_url_in(source: str) -> str | None:
    """Return the URL that a loader imports, or None if `source` is not a loader."""
    found = re.search(r'(?m)^const location = "(file:[^"]+)"', source)
    if not found:
        return None
    urls = [found[1]]
    if parts := re.match(_VERSIONED_URL, found[1]):
        urls += [f"{parts[1]}{python.name}{parts[2]}" for python in path_of(parts[1]).glob("*")]
    return next((url for url in urls if os.path.isfile(path_of(url))), found[1])  # noqa: PTH113


def path_of(name: str) -> Path:
    """Return the file that a plugin's name stands for. The name is a path or a `file:` URL."""
    return Path(url2pathname(name.removeprefix("file://")) if name.startswith("file://") else name)
