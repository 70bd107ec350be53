"""What `install` and `uninstall` do, and say."""

import os
from collections.abc import Mapping
from pathlib import Path

import typer

from dsh_honcho import ConfigError, UnavailableError, check_root
from dsh_honcho_bundle._config import Config, config_path, load_config, parse_config
from dsh_honcho_bundle._config_text import SWITCHED_ON, template, with_switches
from dsh_honcho_bundle._patch import entry_for, with_entry, without_entry
from dsh_honcho_bundle._text_files import read_text, write_text
from dsh_honcho_bundle.cli._output import can_ask, say, warn
from dsh_honcho_bundle.dsh._loader import loader_beside, loader_source
from dsh_honcho_sdk import Provider, ProviderSettings, fetch_model

_QUESTIONS = {
    "capture": "Capture: remember your prompts and the agent's final replies, secrets redacted?",
    "recall": "Recall: send relevant memories to the model along with each prompt?",
}


def install(named: Path | None, dsh_home: Path | None, flags: Mapping[str, bool | None]) -> None:
    """Check both files before changing either, then write them and fetch the model."""
    config_file, patch_file = config_path(named), patch_file_in(dsh_home)
    old_config, old_patch = read_text(config_file), read_text(patch_file)
    loader = loader_beside(patch_file)
    new_patch = with_entry(old_patch or "", entry_for(config_file, loader), patch_file)
    new_config = template() if old_config is None else old_config
    config = parse_config(new_config, config_file)
    check_root("stateRoot", config.provider.state_root)
    if changes := _decide(config, flags):
        new_config = with_switches(new_config, changes)
        config = parse_config(new_config, config_file)

    say(f"{_save(config_file, old_config, new_config)} the configuration: {config_file}")
    _save(loader, read_text(loader), loader_source())  # Before the row that names it.
    say(f"{_save(patch_file, old_patch, new_patch)} DSH's patch file: {patch_file}")
    for switch in SWITCHED_ON:
        state = "on" if _is_on(config, switch) else f"off (`dsh-honcho install --{switch}`)"
        say(f"{switch.capitalize()} is {'now ' if switch in changes else ''}{state}.")
    _say_where(config.provider)
    say("What is recalled or found by a tool goes to your model, as part of the conversation.")
    if config.provider.embedding_model:
        try:
            fetch_model(config.provider.embedding_model)
        except UnavailableError as error:
            warn(f"note: {error}")
    say("Start DSH again to use it. There, /memory shows its status.")


def uninstall(named: Path | None, dsh_home: Path | None) -> None:
    """Take our row out, even if the configuration is broken."""
    patch_file = patch_file_in(dsh_home)
    old = read_text(patch_file) or ""
    new = without_entry(old, patch_file)
    if new == old:
        loader_beside(patch_file).unlink(missing_ok=True)
        say(f"Nothing to remove: {patch_file} has no row of dsh-honcho.")
        return
    if new or patch_file.is_symlink():
        write_text(patch_file, new or "[]\n")
    else:
        patch_file.unlink()
    loader_beside(patch_file).unlink(missing_ok=True)
    say(f"Removed the row from {patch_file}")
    try:
        state_root = load_config(named).provider.state_root
    except ConfigError:
        say("Kept the configuration and your memory.")
    else:
        say(f"Kept the configuration, {config_path(named)}, and your memory, in {state_root}")


def _say_where(settings: ProviderSettings) -> None:
    provider = Provider(settings, background=False)
    kept = "Memory is kept" if provider.has_local_copy else "Until it is delivered, memory waits"
    say(f"{kept} on this machine, in {settings.state_root}")
    if not settings.base_url:
        return
    say(
        f"New memories and search queries go to Honcho at {settings.base_url}, secrets redacted, "
        f"in the workspace {settings.workspace_id} as {settings.identity.user}."
    )
    say("Earlier memories go there only if you run `dsh-honcho sync --upload`.")
    try:
        provider.check_key()
    except ConfigError as error:
        warn(f"note: {error}")


def patch_file_in(dsh_home: Path | None) -> Path:
    home = dsh_home or Path(os.environ.get("DSH_HOME", "").strip() or "~/.dsh")
    return home.expanduser().absolute() / "cordis.patch.yml"


def _is_on(config: Config, switch: str) -> bool:
    return bool(getattr(config.agent_memory, switch) != "off")


def _decide(config: Config, flags: Mapping[str, bool | None]) -> dict[str, bool]:
    """Give the switches that are to change."""
    changes = {}
    for switch, wanted in flags.items():
        on = _is_on(config, switch)
        if wanted is None and can_ask():
            wanted = typer.confirm(_QUESTIONS[switch], default=on)
        if wanted is not None and wanted != on:
            changes[switch] = wanted
    return changes


def _save(file: Path, old: str | None, new: str) -> str:
    if new == old:
        return "Kept"
    write_text(file, new)
    return "Created" if old is None else "Updated"
