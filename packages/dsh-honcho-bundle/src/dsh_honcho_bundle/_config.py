"""Finds, reads and validates the TOML configuration file."""

import os
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Self

import platformdirs
from pydantic import Field, ValidationError, model_validator
from pydantic.alias_generators import to_snake

from dsh_agent_memory import AgentMemorySettings
from dsh_honcho import (
    AbsolutePath,
    ArtifactSettings,
    ConfigError,
    Id,
    Json,
    Projects,
    Settings,
    explain,
)
from dsh_honcho_bundle._text_files import BOM, read_text
from dsh_honcho_sdk import ProviderSettings
from dsh_tool_memory import ToolSettings

CONFIG_VARIABLE = "DSH_HONCHO_CONFIG"

_FROM_ENVIRONMENT = {
    "userPeerId": "HONCHO_USER_PEER_ID",
    "agentPeerIds": "HONCHO_AGENT_PEER_IDS",
    "peerAliases": "HONCHO_PEER_ALIASES",
}
"""The settings of `[provider]` that are read from the environment if the file omits them."""

_USE_SINGLE_QUOTES = (
    "In double quotes a backslash starts an escape: put Windows paths and regular expressions "
    r"in single quotes, like 'C:\Users\me'."
)


class Config(Settings):
    """Every setting, as the tables of the configuration file."""

    provider: ProviderSettings = Field(default_factory=ProviderSettings)
    projects: dict[AbsolutePath, Id] = Field(
        default_factory=dict,
        description="Pins a folder to a project. Folders with one id share their memory.",
    )
    agent_memory: AgentMemorySettings = Field(default_factory=AgentMemorySettings)
    tools: ToolSettings = Field(default_factory=ToolSettings)
    artifact_memory: ArtifactSettings = Field(default_factory=ArtifactSettings)

    @model_validator(mode="after")
    def _check_digests(self) -> Self:
        if self.agent_memory.digest and not self.provider.local_store:
            raise ValueError("digest = true needs localStore = true, since it reads stored turns")
        return self


def projects_of(config: Config) -> Projects:
    """Return the mapping of folders to projects that `config` sets up."""
    settings = config.provider
    return Projects(
        settings.state_root,
        project_id=settings.project_id,
        pins=config.projects,
        exclude=settings.exclude,
    )


def config_path(path: str | Path | None = None, environ: Mapping[str, str] = os.environ) -> Path:
    """Return the absolute path of the configuration file, which need not exist."""
    if chosen := path or environ.get(CONFIG_VARIABLE):
        # Unlike pathlib, `os.path` leaves an unknown `~name` alone and removes `..`.
        return Path(os.path.abspath(os.path.expanduser(chosen)))  # noqa: PTH100, PTH111
    return platformdirs.user_config_path("dsh-honcho", appauthor=False) / "config.toml"


def load_config(path: str | Path | None = None, environ: Mapping[str, str] = os.environ) -> Config:
    """Read `path`, else the file named by `DSH_HONCHO_CONFIG`, else the user's own.

    If the user's own file is missing, the defaults apply. Any other problem raises `ConfigError`.
    """
    file = config_path(path, environ)
    text = read_text(file)
    if text is None and (path or environ.get(CONFIG_VARIABLE)):
        raise ConfigError(
            "config_not_found",
            f"The configuration file {file} does not exist.",
            f"Correct {'the path' if path else CONFIG_VARIABLE}, "
            "or create the file with `dsh-honcho --config FILE install`.",
        )
    return parse_config(text or "", file, environ)


def parse_config(text: str, file: Path, environ: Mapping[str, str] = os.environ) -> Config:
    """Validate the text of a configuration. `file` is only named in errors."""
    tables = _parse_toml(text, file)
    source = str(file)
    provider = tables.setdefault("provider", {})
    for key, variable in _FROM_ENVIRONMENT.items():
        value = environ.get(variable)
        if value and isinstance(provider, dict) and not provider.keys() & {key, to_snake(key)}:
            provider[key] = value
            source += f" (with {key} from {variable})"
    try:
        return Config.model_validate(tables)
    except ValidationError as error:
        raise ConfigError(
            "invalid_config",
            f"{source}: {explain(error)}.",
            "Correct the setting; docs/configuration.md lists them all.",
        ) from None


def _parse_toml(text: str, file: Path) -> Json:
    try:
        tables = tomllib.loads(text.removeprefix(BOM))
    except (ValueError, RecursionError) as error:
        bad_escape = str(error).startswith(("Unescaped", "Invalid hex", "Escaped"))
        raise ConfigError(
            "invalid_config",
            f"{file} is not valid TOML: {error}.",
            _USE_SINGLE_QUOTES if bad_escape else "Correct that line. Text needs straight quotes.",
        ) from None
    # "C:\temp\new" is valid TOML, but holds a tab and a line break. Refuse it, since as an
    # `exclude` path it would silently never match.
    for table, content in tables.items():
        if any(character < " " for string in _strings(content) for character in string):
            raise ConfigError(
                "invalid_config",
                f"{file}: a string in {table!r} contains a control character.",
                _USE_SINGLE_QUOTES,
            )
    return tables


def _strings(value: object) -> Iterator[str]:
    pending = [value]
    while pending:
        match pending.pop():
            case str(string):
                yield string
            case list(items):
                pending += items
            case dict(table):
                pending += [*table, *table.values()]
