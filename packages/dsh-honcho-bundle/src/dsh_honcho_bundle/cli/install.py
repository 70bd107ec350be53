"""The commands that add memory to DSH and take it out again."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import typer

from dsh_honcho import ConfigError, UnavailableError, check_root
from dsh_honcho_bundle._config import Config, config_path, load_config, parse_config
from dsh_honcho_bundle._config_text import SWITCHED_ON, template, with_switches
from dsh_honcho_bundle._patch import with_entry, without_entry
from dsh_honcho_bundle._text_files import read_text, write_text
from dsh_honcho_bundle.cli._history import offer_history
from dsh_honcho_bundle.cli._output import can_ask, note, say
from dsh_honcho_bundle.dsh import plugin_row
from dsh_honcho_bundle.dsh._loader import loader_beside, loader_source
from dsh_honcho_launcher.options import ConfigFile, examples
from dsh_honcho_sdk import Provider, ProviderSettings, fetch_model

commands = typer.Typer()

_QUESTIONS = {
    "capture": "Capture: remember your prompts and the agent's final replies, secrets redacted?",
    "recall": "Recall: send relevant memories to the model along with each prompt?",
    "digest": "Digests: have your model summarize each finished session?",
    "digest_history": "Also send imported and earlier sessions to DSH's default model, although "
    "they may have run on another provider?",
}

DshHome = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="DSH's home folder. Default: DSH_HOME, else ~/.dsh."),
]


@commands.command(
    epilog=examples("install --capture --recall", "install --digest", "install --no-capture")
)
def install(
    dsh_home: DshHome = None,
    capture: Annotated[
        bool | None,
        typer.Option("--capture/--no-capture", help="Remember each prompt and final reply."),
    ] = None,
    recall: Annotated[
        bool | None,
        typer.Option("--recall/--no-recall", help="Give the model relevant memories each turn."),
    ] = None,
    digest: Annotated[
        bool | None,
        typer.Option(
            "--digest/--no-digest",
            help="Have your model summarize each finished session. This spends tokens.",
        ),
    ] = None,
    config_file: ConfigFile = None,
) -> None:
    """Add memory to your DSH.

    This writes a configuration if there is none, adds one row to DSH's patch file and fetches the
    search model. On a terminal it asks about capture and recall unless a flag decides; elsewhere
    they stay as they are, off at first. Digests stay as they are unless you give a flag. With
    --digest it says what they cost, and asks on a terminal.

    Then it counts your earlier sessions of DSH, Claude Code and Codex. On a terminal it offers to
    import them; elsewhere it prints the `import` command. It is safe to repeat.
    """
    # Both files are checked before either is changed.
    config_file, patch_file = config_path(config_file), patch_file_in(dsh_home)
    old_config, old_patch = read_text(config_file), read_text(patch_file)
    loader = loader_beside(patch_file)
    entry = {"insert": [plugin_row(config_file, loader)]}
    new_patch = with_entry(old_patch or "", entry, patch_file)
    new_config = template() if old_config is None else old_config
    config = parse_config(new_config, config_file)
    check_root("stateRoot", config.provider.state_root)
    flags = {"capture": capture, "recall": recall}
    changes = _changed_switches(config, flags, suggest_on=old_config is None)
    changes |= _changed_digest_switches(config, digest)
    if changes:
        new_config = with_switches(new_config, changes)
        config = parse_config(new_config, config_file)

    say(f"{_save(config_file, old_config, new_config)} the configuration: {config_file}")
    _save(loader, read_text(loader), loader_source())  # Write it before the row refers to it.
    say(f"{_save(patch_file, old_patch, new_patch)} DSH's patch file: {patch_file}")
    for switch in SWITCHED_ON:
        state = "on" if _is_on(config, switch) else f"off (`dsh-honcho install --{switch}`)"
        say(f"{switch.capitalize()} is {'now ' if switch in changes else ''}{state}.")
    _say_digests(config)
    _say_where(config.provider)
    say("What is recalled or found by a tool goes to your model, as part of the conversation.")
    if config.provider.embedding_model:
        try:
            fetch_model(config.provider.embedding_model)
        except UnavailableError as error:
            note(error)
    offer_history(config, config_file, patch_file.parent)
    say("\nMemory is installed. Restart DSH; after your first prompt, /memory shows its status.")


@commands.command(epilog=examples("uninstall"))
def uninstall(dsh_home: DshHome = None, config_file: ConfigFile = None) -> None:
    """Take memory out of your DSH, and keep the data."""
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
        state_root = load_config(config_file).provider.state_root
    except ConfigError:  # Uninstalling must work with a broken configuration too.
        say("Kept the configuration and your memory.")
    else:
        say(f"Kept the configuration, {config_path(config_file)}, and your memory, in {state_root}")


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
        note(error)


def patch_file_in(dsh_home: Path | None) -> Path:
    home = dsh_home or Path(os.environ.get("DSH_HOME", "").strip() or "~/.dsh")
    return home.expanduser().absolute() / "cordis.patch.yml"


def _is_on(config: Config, switch: str) -> bool:
    return bool(getattr(config.agent_memory, switch) not in ("off", False))


def _changed_switches(
    config: Config, flags: Mapping[str, bool | None], *, suggest_on: bool = False
) -> dict[str, bool]:
    """Return the switches to change. On a terminal, ask about those that no flag decides.

    Enter keeps a switch as it is or, with `suggest_on`, turns it on.
    """
    changes = {}
    for switch, wanted in flags.items():
        on = _is_on(config, switch)
        if wanted is None and can_ask():
            wanted = typer.confirm(_QUESTIONS[switch], default=on or suggest_on)
        if wanted is not None and wanted != on:
            changes[switch] = wanted
    return changes


def _changed_digest_switches(config: Config, wanted: bool | None) -> dict[str, bool]:
    """Say what digests cost. On a terminal, ask for consent, and separately about history."""
    if wanted is None:
        return {}
    if wanted:
        say(
            "A digest sends a session's stored prompts and replies, secrets redacted, to the "
            "provider that it ran on, with related items from the project's other digests.\n"
            "A typical session costs about 4,000 tokens, and a long one several times that. "
            f"Digests stop at {config.agent_memory.digest_daily_tokens:,} tokens a day "
            "(digestDailyTokens)."
        )
        wanted = not can_ask() or typer.confirm(_QUESTIONS["digest"], default=True)
    history = {"digest_history": None} if wanted else {}
    return _changed_switches(config, {"digest": wanted, **history})


def _say_digests(config: Config) -> None:
    if not config.agent_memory.digest:
        say("Digests are off (`dsh-honcho install --digest`).")
    elif config.agent_memory.digest_history:
        say("Digests are on. Imported and earlier sessions go to DSH's default model.")
    else:
        say("Digests are on, but not for imported and earlier sessions (digestHistory = true).")


def _save(file: Path, old: str | None, new: str) -> str:
    if new == old:
        return "Kept"
    write_text(file, new)
    return "Created" if old is None else "Updated"
