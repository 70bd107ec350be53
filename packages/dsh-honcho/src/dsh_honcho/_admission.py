"""Admission: the validation and sanitizing that every write passes before it is stored."""

import uuid
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from dsh_honcho import _ids
from dsh_honcho._errors import InputError
from dsh_honcho._events import EventLog
from dsh_honcho._identity import Identity
from dsh_honcho._privacy.opt_out import asks_not_to_remember
from dsh_honcho._privacy.private_parts import split_private, without_repeats
from dsh_honcho._privacy.sanitizer import Sanitizer
from dsh_honcho._records import DigestItem, Draft, Part, Receipt, Record
from dsh_honcho._scope import check_id, check_source_name

_ITEM_CHARS, _ITEM_SOURCES = 600, 1000


@dataclass(frozen=True, slots=True)
class Admission:
    """Turns drafts into records. A provider passes every write through it before storing it."""

    identity: Identity = field(default_factory=Identity)
    sanitizer: Sanitizer = field(default_factory=Sanitizer)
    events: EventLog = field(default_factory=EventLog)

    def admit(self, draft: Draft) -> Receipt:
        """Sanitize each part of `draft`, resolve its peers, and then derive its ids.

        Private parts are dropped first. A draft that asks not to be remembered, or is private as
        a whole, is refused with the code `not_to_be_remembered`.
        """
        _check(draft)
        first, *replies = draft.parts
        if first.role not in ("assistant", "card", "digest"):
            self.check_consent(first.text)
        texts = [self.without_private(first.text)]
        texts += [self.without_private(reply.text, prompt=first.text) for reply in replies]
        had_private = texts != [part.text for part in draft.parts]
        cleaned = self.sanitizer.clean_together(texts)
        # Truncate a long status rather than refuse it, since it marks its turns as digested.
        if first.item and first.item.kind == "status":
            cleaned = [self.sanitizer.clean(texts[0], max_chars=_ITEM_CHARS)]
        if not all(clean.text.strip() for clean in cleaned):
            raise InputError("empty_text", "There is no text to remember.")
        observer = self._resolve("observer", draft.observer or self.identity.declared_assistant)
        scope = replace(draft.scope, human=self._resolve("observed", draft.scope.human))
        key, now = draft.key or uuid.uuid4().hex, datetime.now(UTC)
        source_ids = [
            part.source_id or _ids.source_id(scope, draft.session, part.key or key, part.role)
            for part in draft.parts
        ]
        delivery_id = _ids.delivery_id(scope, source_ids)
        records = tuple(
            Record(
                scope=scope,
                session=draft.session,
                source_id=source_id,
                delivery_id=delivery_id,
                role=part.role,
                text=clean.text,
                created_at=(part.created_at or draft.created_at or now).astimezone(UTC),
                created_by_peer=self._author(draft, part, scope.human),
                observer=observer,
                supersedes=part.supersedes,
                shared=part.shared and self._cleaned(part.shared),
                item=part.item and self._cleaned_item(part.item),
            )
            for part, clean, source_id in zip(draft.parts, cleaned, source_ids, strict=True)
        )
        return Receipt(
            records,
            redacted=had_private or any(clean.redacted for clean in cleaned),
            truncated=any(clean.truncated for clean in cleaned),
        )

    @staticmethod
    def check_consent(prompt: str) -> None:
        """Refuse a prompt that asks not to be remembered, or that is private as a whole."""
        public, private = split_private(prompt)
        if (private and not public) or asks_not_to_remember(public):
            raise InputError(
                "not_to_be_remembered",
                "The user asked for this not to be remembered, so nothing was stored.",
            )

    @staticmethod
    def without_private(text: str, *, prompt: str = "") -> str:
        """Drop the private parts of `text`, and redact what it repeats of those of `prompt`."""
        public, private = split_private(prompt)
        return without_repeats(split_private(text)[0], private, public)

    @staticmethod
    def shareable_query(text: str) -> str:
        """Return a query without its private parts, or "" if it asks not to be remembered.

        The result still has to be sanitized before it leaves the machine.
        """
        public, _ = split_private(text)
        return "" if asks_not_to_remember(public) else public

    def _cleaned(self, text: str) -> str:
        return self.sanitizer.clean(self.without_private(text)).text

    def _cleaned_item(self, item: DigestItem) -> DigestItem:
        quote = self._cleaned(item.quote) if item.quote and item.kind == "rule" else None
        return DigestItem(item.kind, tuple(dict.fromkeys(item.sources)), quote)

    def _author(self, draft: Draft, part: Part, human: str) -> str:
        agent = self.identity.declared_assistant
        by_agent = part.by_agent or part.role in ("assistant", "digest")
        named = part.created_by_peer or (agent if by_agent else draft.scope.human)
        author = self._resolve("created_by_peer", named)
        # A summary is never the user's own words, whatever an imported row says.
        return self.identity.assistant if part.item and author == human else author

    def _resolve(self, field: str, peer: str) -> str:
        """Resolve a peer's alias. An unknown peer is logged, not refused, so no data is lost."""
        resolved = self.identity.resolve(peer)
        peer_class = self.identity.classify(resolved)
        if resolved != peer or peer_class == "unexpected":
            fields = {"field": field, "original": peer, "resolved": resolved, "class": peer_class}
            self.events.emit("memory_identity", fields)
        return resolved


def _check(draft: Draft) -> None:
    parts = draft.parts
    if len(parts) != 1 and [part.role for part in parts] != ["user", "assistant"]:
        raise InputError("invalid_draft", "A write is one text, or a prompt and its reply.")
    check_source_name("session", draft.session)
    for part in parts:
        names = {"turn": part.key or draft.key, "source": part.source_id}
        for name, value in (names | {"superseded": part.supersedes}).items():
            if value is not None:
                check_source_name(name, value)
        for peer in (draft.observer, part.created_by_peer):
            if peer is not None:
                check_id("peer", peer)
        if (time := part.created_at or draft.created_at) and time.utcoffset() is None:
            raise InputError("invalid_draft", "The time of a write needs a time zone.")
        if part.supersedes is not None and part.role not in ("correction", "digest"):
            raise InputError("invalid_draft", "Only a correction supersedes a memory.")
        if part.item or part.role == "digest":
            _check_item(part)


def _check_item(part: Part) -> None:
    item = part.item
    if item is None or part.role != "digest":
        problem = "needs the role digest, a kind and sources"
    elif not 0 < len(item.sources) <= _ITEM_SOURCES:
        problem = f"must cite from 1 to {_ITEM_SOURCES} turns in `sources`"
    elif item.kind != "status" and max(len(part.text), len(item.quote or "")) > _ITEM_CHARS:
        problem = f"may have at most {_ITEM_CHARS} characters"
    elif item.kind == "rule" and not (item.quote or "").strip():
        problem = "of the kind rule needs a `quote` of the user's own words"
    else:
        for source in item.sources:
            check_source_name("source", source)
        return
    raise InputError("invalid_digest", f"A digest item {problem}.")
