"""The last step of `install`: it offers to import earlier sessions, and shows their rules."""

import os
import shlex
import subprocess
import sys
from collections.abc import Collection, Sequence
from pathlib import Path

import typer

from dsh_honcho import Rule, Scope
from dsh_honcho_bundle._config import Config, config_path
from dsh_honcho_bundle._errors import presentable
from dsh_honcho_bundle._importing.discovery import History, find_histories
from dsh_honcho_bundle.cli._admin import in_store
from dsh_honcho_bundle.cli._output import Block, can_ask, counted, note, say, say_blocks
from dsh_honcho_bundle.cli.importing import ImportOptions, import_paths, summary
from dsh_honcho_sdk import Provider
from dsh_honcho_sdk.admin import Admin

_QUESTION = "Import their prompts and final replies, secrets redacted, so that DSH can recall them?"
_PROJECTS_SHOWN = 5
_RULES_SHOWN = 3
_PROBLEMS_SHOWN = 3


def offer_history(config: Config, config_file: Path, dsh_home: Path) -> None:
    """List the histories on this machine, and import them if the user agrees.

    The installation is complete by now, so Ctrl-C or an error ends only this step.
    """
    histories: list[History] = []
    try:
        if histories := find_histories({**os.environ, "DSH_HOME": str(dsh_home)}, config):
            _offer(config, histories, _import_command(config, config_file, histories))
        return
    except KeyboardInterrupt:
        say("")  # The cursor is still after the terminal's ^C.
    except Exception as error:  # noqa: BLE001 - Nothing in a log may fail the installation.
        note(presentable(error))
    if histories:
        command = _import_command(config, config_file, histories)
        say(f"The import is not finished. To finish it, run:\n  {command}")


def _offer(config: Config, histories: Sequence[History], command: str) -> None:
    stored = in_store(config, lambda admin: _stored_sessions(admin, config))
    say("\nEarlier sessions on this machine:")
    for history in histories:
        say(_describe(history, stored))
    missing = [s.log for each in histories for s in each.sessions if s.id not in stored]
    if not any(_has_new_turns(config, log) for log in missing):
        say(f"To add any newer turns, run:\n  {command}")
    elif not _needs_upload(config) and _consents():
        _import(config, histories, command)
    else:
        say(f"To import them later, run:\n  {command}")


def _consents() -> bool:
    try:
        return can_ask() and typer.confirm(_QUESTION)
    except typer.Abort:  # Ctrl-C or Ctrl-D, which leaves the cursor after the question.
        say("")
        return False


async def _stored_sessions(admin: Admin, config: Config) -> set[str]:
    return {
        session.id
        for project in await admin.overview.projects()
        for session in await admin.overview.sessions(_scope(config, project.id), sys.maxsize)
    }


def _has_new_turns(config: Config, log: Path) -> bool:
    """Tell whether importing `log` would add anything.

    Even a session that is not stored adds nothing if it is forgotten, private or a copy.
    """
    if _needs_upload(config):
        return True  # There is no local store to check against.
    trial = import_paths(config, [log], ImportOptions(dry_run=True), problems_shown=0)
    return bool(trial.counts["added"])


def _describe(history: History, stored: set[str]) -> str:
    sessions = history.sessions
    projects = {session.project for session in sessions}
    size = f"{counted(len(sessions), 'session')} in {counted(len(projects), 'project')}"
    known = sum(session.id in stored for session in sessions)
    already = f"; memory has {known:,} already" if known else ""
    return f"  {history.agent}: {size} ({history.folder}){already}"


def _needs_upload(config: Config) -> bool:
    """Tell whether an import would have to upload to Honcho, because there is no local store.

    `install` never runs such an import itself.
    """
    return not Provider(config.provider, background=False).has_local_copy


def _import_command(config: Config, config_file: Path, histories: Sequence[History]) -> str:
    words = ["dsh-honcho", "import", *(str(each.folder) for each in histories)]
    if _needs_upload(config):
        words += ["--upload"]
    if config_file != config_path():
        words += ["--config", str(config_file)]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def _import(config: Config, histories: Sequence[History], command: str) -> None:
    # Embedding a long history takes minutes, so it is left to the worker in DSH.
    without_model = config.provider.model_copy(update={"embedding_model": ""})
    folders = [each.folder for each in histories]
    words_only = config.model_copy(update={"provider": without_model})
    counts = import_paths(words_only, folders, ImportOptions(), _PROBLEMS_SHOWN).counts
    say(summary(counts, dry_run=False))
    if counts["problems"]:
        parts = counted(counts["problems"], "part")
        say(f"{parts} of the history could not be read. For the details, run:\n  {command}")
    if counts["added"] and config.provider.embedding_model:
        say("Search by words finds them now. Search by meaning catches up while DSH runs.")
    if counts["projects"]:
        _say_rules(in_store(config, lambda admin: _read_rules(admin, config, counts["projects"])))


async def _read_rules(
    admin: Admin, config: Config, imported: Collection[str]
) -> dict[str, list[Rule]]:
    """Group the rules under headings: all projects, and then each project, last active first."""
    everywhere: dict[str, Rule] = {}
    by_project = {}
    for project in await admin.overview.projects():
        if project.id in imported:
            rules = await admin.rules(_scope(config, project.id))
            everywhere |= {rule.id: rule for rule in rules if rule.everywhere}
            by_project[project.name] = [rule for rule in rules if not rule.everywhere]
    groups = {"All projects": [*everywhere.values()], **by_project}
    return {heading: rules for heading, rules in groups.items() if rules}


def _say_rules(groups: dict[str, list[Rule]]) -> None:
    if not groups:
        say('No standing rules were found. `dsh-honcho rules add "TEXT"` adds one.')
        return
    shown = {name: rules[:_RULES_SHOWN] for name, rules in [*groups.items()][:_PROJECTS_SHOWN]}
    total = sum(map(len, groups.values()))
    hidden = total - sum(map(len, shown.values()))
    say(f"\nFound {counted(total, 'standing rule')} in your prompts:\n")
    say_blocks([Block(name, "\n".join(map(_bullet, rules))) for name, rules in shown.items()])
    more = f"{counted(hidden, 'more rule is', 'more rules are')} not shown. " if hidden else ""
    say(f"\n{more}To review or remove rules, run `dsh-honcho ui`.")


def _bullet(rule: Rule) -> str:
    return f"- {' '.join(rule.text.split())}"


def _scope(config: Config, project: str) -> Scope:
    return Scope(config.provider.workspace_id, config.provider.user_peer_id, project)
