"""The small plugin that `install` leaves in DSH's home.

Some releases of DSH do not start if a plugin's file is missing. So the row names this loader, which
outlives the environment and imports the bridge from it.
"""

import re
from pathlib import Path

from dsh_honcho_bundle.dsh import BRIDGE

_SOURCE = """\
// Written by `dsh-honcho install`. It lets DSH start even if dsh-honcho is moved or deleted.
const location = "{url}"
const bridge = await import(location).catch(withoutMemory)

export const name = 'deepseek-honcho'
export const {{ inject, apply }} = bridge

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
    return _SOURCE.format(url=BRIDGE.as_uri())


def bridge_url_in(source: str) -> str | None:
    """Return the URL that a loader imports, or None if `source` is not a loader."""
    found = re.search(r'(?m)^const location = "(file:[^"]+)"', source)
    return found[1] if found else None
