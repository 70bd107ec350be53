"""Checks memory itself, and runs all checks for `doctor` and for the viewer's health page."""

import os
import re
import stat
import sys
from collections.abc import AsyncIterator, Awaitable, Iterator
from dataclasses import replace
from pathlib import Path

from dsh_honcho import DshHonchoError, Sanitizer
from dsh_honcho_bundle._config import Config, config_path, load_config
from dsh_honcho_bundle._memory import create_artifact_memory
from dsh_honcho_bundle.cli._checks import Check, check_row, check_version, failed, is_in_env_file
from dsh_honcho_bundle.cli._output import counted
from dsh_honcho_bundle.cli.install import patch_file_in
from dsh_honcho_sdk import Provider, ProviderSettings
from dsh_honcho_sdk.admin import Admin

_HIDDEN_FROM_SHELL = re.compile("KEY|PASSWORD|SECRET|TOKEN|^DSH_", re.IGNORECASE)
"""The variables that DSH hides from the commands that a model runs."""

_CHECKS_NEEDING_CONFIGURATION = ("peers", "permissions", "store", "model", "key", "honcho")


async def run_checks(
    config_file: Path | None,
    dsh_home: Path | None = None,
    *,
    repair: bool = False,
    retry_digests: bool = False,
) -> AsyncIterator[Check]:
    """Yield the result of each check as it finishes. Some block the event loop for seconds."""
    patch_file = patch_file_in(dsh_home)
    uses_dsh = bool(dsh_home or os.environ.get("DSH_HOME", "").strip())
    async for check in check_memory(config_file, patch_file.parent, repair, retry_digests):
        yield check
    for check in check_row(patch_file, config_path(config_file), is_expected=uses_dsh):
        yield check
    yield check_version(patch_file.parent)


async def check_memory(
    config_file: Path | None, dsh_home: Path, repair: bool = False, retry_digests: bool = False
) -> AsyncIterator[Check]:
    """Yield the results of the checks that do not look at DSH's installation."""
    try:
        config = load_config(config_file)
        provider = Provider(config.provider, background=False)
    except DshHonchoError as error:
        yield failed("configuration", error)
        for name in _CHECKS_NEEDING_CONFIGURATION:
            yield Check(name, "skipped", "This check needs a valid configuration.")
        return
    settings, checkup = config.provider, Admin(provider).checkup
    async with provider:
        yield _check_configuration(config, config_path(config_file))
        yield _check_peers(settings, provider.admission.sanitizer)
        yield _check_permissions(settings.state_root)
        if repair:
            yield await _run_check("repair", _repair_store(provider, config))
        yield await _run_check("store", checkup.store(), f"{settings.state_root} has no damage.")
        for copy in checkup.damaged_copies():
            yield _damaged_copy_warning(copy)
        yield await _check_model(provider, settings.embedding_model)
        if config.artifact_memory.enabled:
            yield await _run_check("artifacts", _check_artifacts(config, provider))
        if config.agent_memory.digest or retry_digests:
            yield await _run_check("digests", _check_digests(provider, retry_digests))
        key = _check_key(provider, settings, dsh_home)
        for check in (key, *_check_key_name(settings.api_key_env)):
            yield check
        if not settings.base_url:
            yield Check("honcho", "skipped", "Honcho is not set up, so memory stays local.")
        elif key.status != "ok":
            yield Check("honcho", "skipped", "This check needs the key.")
        else:
            success = f"{settings.base_url} answers for the workspace {settings.workspace_id}."
            yield await _run_check("honcho", checkup.honcho(), success)
            yield await _run_check("outbox", _check_outbox(provider))


async def _run_check(name: str, check: Awaitable[Check | None], success: str = "") -> Check:
    """Return the result of `check`. It has failed if it raises, and passed if it returns None."""
    try:
        return await check or Check(name, "ok", success)
    except DshHonchoError as error:
        return failed(name, error)


async def _check_model(provider: Provider, name: str) -> Check:
    checkup = Admin(provider).checkup
    success = name or "No embedding model is set, so search matches words only."
    check = await _run_check("model", checkup.model(), success)
    if check.status == "failed" and not checkup.can_embed():
        return replace(check, status="warning")  # This system cannot run the model at all.
    return check


async def _repair_store(provider: Provider, config: Config) -> Check:
    settings = config.provider
    configured = filter(None, (settings.project_id, *config.projects.values()))
    salvage = await Admin(provider).checkup.repair_store(configured)
    if salvage is None:
        return Check("repair", "skipped", "The store needs no repair.")
    detail = f"The store has been rebuilt: {salvage}."
    if salvage.is_complete:
        return Check("repair", "ok", detail)
    steps = ["To get back what is lost, `dsh-honcho import` your DSH home or an export."]
    if settings.base_url:
        steps.append("`dsh-honcho sync` in each project fetches what Honcho has.")
    if "forgotten" in salvage.lost:
        steps.append("Memories that you had forgotten may come back with it.")
    if salvage.renamed:
        steps.append("To rename a project, `export --project` it and `import --into` its name.")
    return Check("repair", "warning", detail, " ".join(steps))


def _damaged_copy_warning(path: Path) -> Check:
    detail = f"{path} is the store as it was before a repair. `forget` does not reach it."
    return Check("damaged_copy", "warning", detail, "Delete it when you no longer need it.")


def _check_configuration(config: Config, file: Path) -> Check:
    switches = config.agent_memory
    source = file if file.exists() else f"Defaults, as {file} does not exist"
    detail = f"{source}: capture = {switches.capture}, recall = {switches.recall}."
    if switches.capture == switches.recall == "off":
        fix = "To remember without being asked, run `dsh-honcho install --capture --recall`."
        return Check("configuration", "warning", detail, fix)
    return Check("configuration", "ok", detail)


def _check_peers(settings: ProviderSettings, sanitizer: Sanitizer) -> Check:
    identity = settings.identity
    if settings.malformed_peer_entries:
        entries = sanitizer.clean(", ".join(map(repr, settings.malformed_peer_entries))).text
        return Check(
            "peers",
            "warning",
            f"Skipped as malformed or contradictory: {entries}.",
            "Write peerAliases (HONCHO_PEER_ALIASES) as alias=canonical and agentPeerIds "
            "(HONCHO_AGENT_PEER_IDS) as ids, with commas between. Give each alias once.",
        )
    return Check(
        "peers",
        "ok",
        f"Your peer id is `{identity.user}`, and the agent's is `{identity.assistant}`.",
    )


def _check_permissions(root: Path) -> Check:
    nearest = next(folder for folder in (root, *root.parents) if folder.exists())
    # Skip the configuration and dotfiles such as Finder's. On macOS they share this folder, and
    # they hold no secrets.
    held = [path for path in root.rglob("[!.]*") if path.suffix != ".toml"]
    for path in (nearest, *held):
        if os.path.lexists(path) and not os.access(path, os.R_OK | os.W_OK):
            fix = "Make it yours to read and write, or choose another stateRoot."
            return Check("permissions", "failed", f"{path} cannot be read and written.", fix)
    if nearest == root and sys.platform != "win32":
        fix = f"Run `chmod -R go-rwx` on {root}"
        if exposed := next((path for path in held if _mode(path) & 0o077), None):
            return Check("permissions", "failed", f"{exposed} is open to other users.", fix)
        if _mode(root) & 0o022:
            return Check("permissions", "failed", f"Other users can write to {root}.", fix)
        if _mode(root) & 0o077:
            return Check("permissions", "warning", f"Other users can list {root}.", fix)
    state = "is writable and private" if nearest == root else "will be created by the first write"
    return Check("permissions", "ok", f"{root} {state}.")


def _mode(path: Path) -> int:
    try:
        return stat.S_IMODE(path.stat().st_mode)
    except FileNotFoundError:  # An outbox file was delivered in the meantime.
        return 0


async def _check_artifacts(config: Config, provider: Provider) -> Check:
    create_artifact_memory(config, provider)  # This checks the roots, and creates no folder.
    roots = config.artifact_memory.artifact_root, config.artifact_memory.rlm_artifact_root
    named = " and ".join(str(root) for root in roots if root)
    return Check("artifacts", "ok", f"Artifact memory has safe roots: {named}.")


async def _check_digests(provider: Provider, retry: bool) -> Check:
    if retry:
        sessions = counted(await Admin(provider).retry_digests(), "session")
        return Check("digests", "ok", f"DSH will try {sessions} again.")
    if count := await Admin(provider).count_failed_digests():
        fix = "Check that the model works in DSH, then run `dsh-honcho doctor --retry-digests`."
        return Check(
            "digests", "warning", f"DSH gave up digesting {counted(count, 'session')}.", fix
        )
    return Check("digests", "ok", "DSH has not given up on any digest.")


def _check_key(provider: Provider, settings: ProviderSettings, dsh_home: Path) -> Check:
    name = settings.api_key_env
    if not (settings.base_url and name):
        return Check("key", "ok", "No key is needed.")
    try:
        provider.check_key()
    except DshHonchoError as error:
        if not is_in_env_file(dsh_home, name):
            return failed("key", error)
        detail = f"{name} is set for DSH, in {dsh_home / '.env'}, but not in this shell."
        return Check("key", "warning", detail, "Set it here too, for commands that reach Honcho.")
    return Check("key", "ok", f"{name} is set.")


def _check_key_name(name: str) -> Iterator[Check]:
    if name and not _HIDDEN_FROM_SHELL.search(name):
        yield Check(
            "key_variable",
            "warning",
            f"DSH would pass {name} to the shell, where the model can read it.",
            "Use a name with KEY, TOKEN, SECRET or PASSWORD in it, and set apiKeyEnv to that.",
        )


async def _check_outbox(provider: Provider) -> Check:
    states = [row.state for row in await Admin(provider).deliveries.undelivered()]
    dead = states.count("dead-letter")
    detail = f"{len(states) - dead:,} pending, {dead:,} set aside."
    if dead:
        return Check("outbox", "warning", detail, "Run `dsh-honcho outbox list`, then `retry`.")
    return Check("outbox", "ok", detail)
