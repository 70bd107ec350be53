"""Writes a commented configuration file, and edits one without losing the user's comments."""

import json
import textwrap
from collections.abc import Iterator, Mapping
from pathlib import Path

import tomlkit
from pydantic.alias_generators import to_camel
from pydantic.fields import FieldInfo

from dsh_honcho import Settings
from dsh_honcho_bundle._config import Config
from dsh_honcho_bundle._text_files import edit_text

SWITCHED_ON = {"capture": "completed-root-turns", "recall": "first-root-step"}

PIN_EXAMPLE = "'~/src/billing' = \"billing\""


def describe_tables() -> Iterator[tuple[str, str, list[FieldInfo]]]:
    """Yield each table's name, purpose and settings, from the models that validate them."""
    for table in Config.model_fields.values():
        model = table.annotation
        if isinstance(model, type) and issubclass(model, Settings):
            purpose = (model.__doc__ or "").partition("\n")[0]
            yield str(table.alias), purpose, list(model.model_fields.values())
        else:
            yield str(table.alias), table.description or "", []


def default_of(setting: FieldInfo) -> str | None:
    """Return a setting's default as TOML, or None if it is absent or computed."""
    is_fixed = setting.default_factory is None and setting.default is not None
    return json.dumps(setting.default) if is_fixed else None


def template() -> str:
    """Write a configuration that explains every setting and changes none."""
    lines = _comment(
        "dsh-honcho: memory for DeepSeek Harness. Edits apply at DSH's next start. "
        "To change a setting, remove the # before it. Put Windows paths in single quotes."
    )
    for table, purpose, settings in describe_tables():
        lines += ["", f"[{table}]", *_comment(purpose)]
        if table == "projects":
            lines.append(f"# {PIN_EXAMPLE}")
        for setting in settings:
            is_set = table == "agentMemory" and setting.alias in SWITCHED_ON
            assignment = f"{setting.alias} = {default_of(setting) or repr('...')}"
            lines += ["", *_comment(setting.description or "")]
            lines.append(assignment if is_set else f"# {assignment}")
    return "\n".join(lines) + "\n"


def _comment(text: str) -> list[str]:
    return textwrap.wrap(text.replace("`", ""), 100, initial_indent="# ", subsequent_indent="# ")


def with_switches(text: str, switches: Mapping[str, bool]) -> str:
    """Return a valid configuration's text with switches of `[agentMemory]` set on or off."""

    def switch(text: str) -> str:
        document = tomlkit.parse(text)
        name = "agent_memory" if "agent_memory" in document else "agentMemory"
        for key, on in switches.items():
            table = document.setdefault(name, tomlkit.table())
            if key in SWITCHED_ON:
                table[key] = SWITCHED_ON[key] if on else "off"
            else:
                table[key if key in table else to_camel(key)] = on
        return document.as_string()

    return edit_text(text, switch)


def with_pin(text: str, folder: Path, project: str) -> str:
    """Return a valid configuration's text with `folder` pinned to `project` in `[projects]`."""

    def pin(text: str) -> str:
        document = tomlkit.parse(text)
        table = document.setdefault("projects", tomlkit.table())
        spellings = [key for key in table if Path(key).expanduser().resolve() == folder]
        for key in spellings or [str(folder)]:
            table[key] = project
        return document.as_string()

    return edit_text(text, pin)
