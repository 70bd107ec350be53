"""The administration API: what a user may do with memory, and a model may not."""

import builtins
import sys
from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Iterable

from dsh_honcho import (
    ConfigError,
    Draft,
    Filter,
    InputError,
    Progress,
    Record,
    Rule,
    Scope,
)
from dsh_honcho_sdk._admin.artifacts import ArtifactAdmin
from dsh_honcho_sdk._admin.checkup import Checkup
from dsh_honcho_sdk._admin.deliveries import Deliveries
from dsh_honcho_sdk._admin.forgetting import ForgetPlan, Forgetting
from dsh_honcho_sdk._admin.intake import Intake, Report
from dsh_honcho_sdk._admin.lookup import Lookup
from dsh_honcho_sdk._admin.overview import (
    Conversation,
    Overview,
    Position,
    ProjectSummary,
    SessionSummary,
    is_reserved_session,
    readable_text,
    short_session_id,
)
from dsh_honcho_sdk._admin.peers import Peer, Peers, Survey
from dsh_honcho_sdk._admin.recalls import Explained, Recalled
from dsh_honcho_sdk._admin.rule_editor import RuleEditor, RuleSource
from dsh_honcho_sdk._admin.selection import ExportRole, Selection, select
from dsh_honcho_sdk._honcho.delivery.erasure import HonchoCopy
from dsh_honcho_sdk._provider import Provider
from dsh_honcho_sdk._store import digests, memories, tombstones
from dsh_honcho_sdk._store.repair import Owner, reading_around_damage
from dsh_honcho_sdk._store.tombstones import Tombstone
from dsh_honcho_sdk._syncing import FlushResult, Stages, Syncing, SyncResult, silent
from dsh_honcho_sdk._text.matches import matched_excerpt, matched_spans

__all__ = [
    "Admin",
    "ArtifactAdmin",
    "Conversation",
    "Explained",
    "ExportRole",
    "FlushResult",
    "ForgetPlan",
    "HonchoCopy",
    "Intake",
    "Overview",
    "Peer",
    "Position",
    "ProjectSummary",
    "Recalled",
    "RuleSource",
    "Selection",
    "SessionSummary",
    "Survey",
    "SyncResult",
    "is_reserved_session",
    "matched_excerpt",
    "matched_spans",
    "readable_text",
    "short_session_id",
]

_EXPORT_PAGE = 500


class Admin:
    """Lists, forgets, imports, exports and synchronizes the memories of an open `Provider`.

    It returns plain values, and never prints or asks. Pass `artifacts` if artifact memory is
    enabled, so that cards move with their owner and imports conceal artifact paths.
    Scopes are given as configured: aliases are resolved here.
    """

    def __init__(self, provider: Provider, artifacts: ArtifactAdmin | None = None) -> None:
        self.provider, self._artifacts = provider, artifacts
        self.recalls = provider.recalls
        self._parts = parts = provider.parts
        self._settings, self._identity = parts.settings, parts.admission.identity
        self.checkup, self.deliveries = Checkup(parts), Deliveries(parts)
        self.forgetting, self.peers = Forgetting(parts), Peers(parts)
        self._syncing = Syncing(provider, artifacts)
        self.overview = Overview(parts, provider.recover)
        self.lookup, self.rule_editor = Lookup(provider), RuleEditor(provider)

    async def list(
        self, scope: Scope, filter: Filter | None = None, limit: int = 50
    ) -> builtins.list[Record]:
        """Return the newest memories in the local store, including replaced ones."""
        return await self.provider.history(scope, filter or Filter(), limit)

    async def show(self, scope: Scope, id: str) -> tuple[Record, ...]:
        """Return the stored memory whose id starts with `id`, with the rest of its exchange."""
        await self.provider.recover()
        read, scope = self._parts.local.database.read, self._identity.scope(scope)
        record = await read(memories.with_prefix, scope, id)
        return await read(memories.of_delivery, scope, record.delivery_id)

    async def show_session(self, scope: Scope, session: str) -> builtins.list[Record]:
        """Return all stored memories of a session, oldest first."""
        return (await self.list(scope, Filter(session=session), sys.maxsize))[::-1]

    async def rules(self, scope: Scope) -> builtins.list[Rule]:
        """Return the rules that apply in a project, the most important first."""
        return await self.provider.rules.list(scope)

    async def add_rule(self, scope: Scope, text: str, *, everywhere: bool = False) -> Rule:
        """Add a rule in the user's name, for this project or for all."""
        return await self.provider.rules.add(scope, text, everywhere=everywhere)

    async def remove_rule(self, scope: Scope, id: str) -> Rule:
        """Remove a rule, with its earlier restatements, and return it. No memory is forgotten."""
        return await self.provider.rules.remove(scope, id)

    async def count_failed_digests(self) -> int:
        """Count the sessions, of any project, whose digest has used up its attempts."""
        return await self._parts.local.database.read(digests.count_failed)

    async def retry_digests(self) -> int:
        """Give the failed digests of every project new attempts, and count their sessions."""
        if count := await self.count_failed_digests():
            await self._parts.local.database.write(digests.retry_failed)
        return count

    async def plan_forget(
        self,
        scope: Scope,
        ids: Iterable[str] = (),
        *,
        where: Filter | None = None,
        remote: bool = False,
    ) -> ForgetPlan:
        """Work out what forgetting `ids`, and the memories that match `where`, would erase.

        `where=Filter()` is the whole project. With `remote`, plan a `purge` too.
        """
        return await self.forgetting.plan(scope, ids, where=where, remote=remote)

    async def forget(
        self, plan: ForgetPlan, progress: Progress | None = None
    ) -> builtins.list[HonchoCopy]:
        """Erase the plan's memories here, and return what is known of their copies in Honcho."""
        return await self.forgetting.forget(plan, progress)

    async def purge(self, plan: ForgetPlan) -> None:
        """Delete the forgotten text in Honcho too. Call it after `forget`."""
        await self.forgetting.purge(plan)

    def start_import(
        self, report: Report, *, dry_run: bool = False, upload: bool = False
    ) -> Intake:
        """Start an import. Add drafts to the result, `finish` it, and call `index_import`."""
        parts = self._parts
        destination = parts.honcho().endpoint.destination if upload else None
        if not (self.provider.has_local_copy or upload):
            raise ConfigError(
                "upload_needed",
                "With localStore = false, imported memories can be kept only in Honcho.",
                "Add --upload to send them there.",
            )
        if upload and not dry_run:
            self.provider.check_key()
        return Intake(parts, report, self._artifacts, destination, dry_run)

    async def has_seen(self, draft: Draft) -> bool:
        """Return whether any of `draft` was stored before, even if it is now moved or forgotten."""
        has_honcho = self._parts.remote is not None
        trial = self.start_import(lambda *_: None, dry_run=True, upload=has_honcho)
        await trial.add(draft)
        await trial.flush()
        return any(counts["known"] or counts["forgotten"] for counts in trial.counts.values())

    async def index_import(self, intake: Intake, stages: Stages = silent) -> int:
        """Embed an import's rows, and return how many passages of its projects are not embedded."""
        for scope in intake.counts:
            await self.provider.rules.share(scope)
        return await self.provider.embed_all(stages("Indexing"), intake.counts, intake.passages)

    async def export(self, project: str) -> AsyncIterator[Record | Tombstone]:
        """Yield a project's memories, in order of insertion, and then its tombstones.

        It covers all peers, and leaves out cards. A damaged store yields what can be read, and then
        raises `StorageError`.
        """
        workspace = self._settings.workspace_id
        owner = Owner(workspace, self._identity.user, [project])
        async with reading_around_damage(self._parts.local.database, owner) as read:
            ids = await read(memories.project_row_ids, workspace, project)
            for start in range(0, len(ids), _EXPORT_PAGE):
                page = ids[start : start + _EXPORT_PAGE]
                for record in await read(memories.project_rows, workspace, project, page):
                    yield record
            for tombstone in await read(tombstones.of_project, workspace, project):
                yield tombstone

    async def select(
        self,
        scope: Scope,
        where: Filter,
        roles: Collection[ExportRole] = (),
        *,
        own_only: bool = False,
    ) -> Selection:
        """Select the rows of `export` that match `where` and, if any are given, one of `roles`.

        With `own_only`, memories about other humans are left out.
        """
        scope = self._identity.scope(scope)
        if "rule" in roles:
            await self.rules(scope)  # This finds the rules in memories that are not yet scanned.
        rows = (
            row
            async for row in self.export(scope.project)
            if isinstance(row, Record) and (row.scope == scope or not own_only)
        )
        return await select(self._parts, scope, rows, where, roles)

    async def other_identities(self) -> dict[str, dict[Scope, int]]:
        """Count the memories that are not the configured user's, by `WORKSPACE/PEER` and scope."""
        others: defaultdict[str, dict[Scope, int]] = defaultdict(dict)
        for scope, count in (await self.peers.holdings()).items():
            if (scope.workspace, scope.human) != (self._settings.workspace_id, self._identity.user):
                others[f"{scope.workspace}/{scope.human}"][scope] = count
        return dict(others)

    async def adopt(self, identities: Collection[str], stages: Stages = silent) -> int:
        """Move the memories and cards of some `other_identities` to the user, and count them."""
        others = await self.other_identities()
        if not others.keys() >= set(identities):
            raise InputError(
                "nothing_to_adopt",
                "No memory is kept under the ids given to --adopt.",
                f"Other ids in use: {', '.join(others) or 'none'}.",
            )
        adopted = 0
        for scope in (scope for ids in others if ids in identities for scope in others[ids]):
            await self._adopt_cards(scope)
            adopted += await self.peers.adopt(scope)
        if adopted:
            await self.provider.embed_all(stages("Indexing"))
        return adopted

    async def sweep(self, survey: Survey, stages: Stages = silent) -> FlushResult | None:
        """Move aliases' memories to their canonical peers, and flush if Honcho was reachable."""
        aliases = self._identity.folds()
        for scope in await self.peers.holdings():
            is_users_alias = aliases.get(scope.human) == self._identity.user
            if is_users_alias and scope.workspace == self._settings.workspace_id:
                await self._adopt_cards(scope)
        await self.peers.fold(survey)
        await self.provider.embed_all(stages("Indexing"))
        is_online = self._settings.base_url and not survey.honcho_error
        return await self.flush(stages) if is_online else None

    async def sync(
        self, scope: Scope, *, upload: bool = False, stages: Stages = silent
    ) -> SyncResult:
        """Fetch a project from Honcho and index it. With `upload`, send what Honcho lacks."""
        return await self._syncing.sync(scope, upload=upload, stages=stages)

    async def flush(self, stages: Stages = silent) -> FlushResult:
        """Send every project's pending deliveries now."""
        return await self._syncing.flush(stages)

    async def _adopt_cards(self, source: Scope) -> None:
        """Move a scope's cards to the user, since only the user named in a card may resolve it."""
        if self._artifacts:
            target = Scope(self._settings.workspace_id, self._settings.user_peer_id, source.project)
            await self._artifacts.adopt(source, target)
