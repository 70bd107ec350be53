"""Write docs/configuration.md and docs/cli.md from the settings models and the commands.

Run `uv run python scripts/reference.py` after changing either. With `--check` it writes nothing,
and fails if a page is out of date.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

from typer.main import get_command

from dsh_honcho_bundle._config_text import PIN_EXAMPLE, default_of, describe_tables
from dsh_honcho_bundle._text_files import MAX_FILE_BYTES
from dsh_honcho_launcher.cli import COMMANDS, app, load_command

DOCS = Path(__file__).parents[1] / "docs"
NOTICE = "<!-- Written by scripts/reference.py. Edit the source, then run that script. -->"

CONFIGURATION = rf"""# Configuration

All settings are in one TOML file. `dsh-honcho install` writes a commented one, and edits apply at
DSH's next start. The file is the first of:

1. `--config FILE`, or the path given to `open_memory`.
2. The file named by `DSH_HONCHO_CONFIG`.
3. `dsh-honcho/config.toml` in the user's configuration folder: `~/.config` on Linux
   (or `XDG_CONFIG_HOME`), `~/Library/Application Support` on macOS, `%LOCALAPPDATA%` on Windows.

A named file must exist. If the third is missing, the defaults apply. DSH reads the file that
`install` was run with. A repository's own files are never read.

- Keys are camelCase; snake_case works too. An unknown key is an error that names the nearest one.
- Ids are 1 to 512 ASCII letters, digits, `_` or `-`, and are never converted.
- Paths are absolute or start with `~`. Put Windows paths and regular expressions in single quotes:
  `'C:\src\client'`.
- The file is UTF-8, with or without a byte order mark, and at most {MAX_FILE_BYTES // 1024} KiB.
"""

CLI = """# Command line

- Every command takes `--config FILE` and `-h` or `--help`.
- Results go to standard output, in UTF-8. Remarks and errors go to standard error.
- An error gives its cause, its code in brackets and a next step. The exit status is 1, or 2 for
  wrong usage. Finding nothing is no error.
- Tables show the start of each memory's id, and commands accept any start that is unique. A long
  session id is shown as a short hash, such as `s-5d41402a`, which commands accept too.
- Times are local. In a pipe each row is one line.
- With `--json`, `search`, `status`, `record` and `correct` print what the model tool of the same
  name returns. `list` prints an array of whole memories, and `recall` prints `{"block": ...}`.
- Control characters in a memory are spelled out, like `\\u001b`. `NO_COLOR` switches colour off.
"""


def configuration() -> Iterator[str]:
    yield CONFIGURATION
    for table, purpose, settings in describe_tables():
        yield f"## `[{table}]`\n\n{purpose}\n"
        if not settings:
            yield f"```toml\n[{table}]\n{PIN_EXAMPLE}\n```\n"
            continue
        yield "| Key | Default | Meaning |\n|---|---|---|"
        for setting in settings:
            default = f"`{text}`" if (text := default_of(setting)) else "absent"
            yield f"| `{setting.alias}` | {default} | {setting.description} |"
        yield ""


def cli() -> Iterator[str]:
    yield CLI
    root = get_command(app)
    root.commands = {name: load_command(name) for name in COMMANDS}
    yield from help_pages(root, "dsh-honcho")


def help_pages(command, name, parent=None) -> Iterator[str]:
    settings = {**command.context_settings, "terminal_width": 100}
    if parent:  # The top of the page says that every command takes these.
        command.add_help_option = False
        command.params = [option for option in command.params if "--config" not in option.opts]
    context = command.context_class(command, parent, name, **settings)
    yield f"## `{context.command_path}`\n\n```text\n{command.get_help(context)}\n```\n"
    for child_name, child in getattr(command, "commands", {}).items():
        yield from help_pages(child, child_name, context)


def main() -> None:
    for name, parts in (("configuration.md", configuration()), ("cli.md", cli())):
        page, text = DOCS / name, "\n".join([NOTICE, "", *parts])
        if "--check" not in sys.argv:
            page.write_text(text, encoding="utf-8", newline="\n")
        elif page.read_text(encoding="utf-8") != text:
            sys.exit(f"docs/{name} is out of date. Run `uv run python scripts/reference.py`.")


if __name__ == "__main__":
    main()
