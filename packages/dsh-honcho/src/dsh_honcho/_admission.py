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
from dsh_honcho._records import Draft, Part, Receipt, Record
from dsh_honcho._scope import check_id, check_source_name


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
        if first.role not in ("assistant", "card"):
            self.check_consent(first.text)
        texts = [self.without_private(first.text)]
        texts += [self.without_private(reply.text, prompt=first.text) for reply in replies]
        had_private = texts != [part.text for part in draft.parts]
        cleaned = [self.sanitizer.clean(text) for text in texts]
        if not all(clean.text.strip() for clean in cleaned):
            raise InputError("empty_text", "There is no text to remember.")
        agent = self.identity.declared_assistant
        observer = self._resolve("observer", draft.observer or agent)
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
                created_by_peer=self._resolve("created_by_peer", _author(draft, part, agent)),
                observer=observer,
                supersedes=part.supersedes,
                shared=part.shared and self.sanitizer.clean(self.without_private(part.shared)).text,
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

    def _resolve(self, field: str, peer: str) -> str:
        """Resolve a peer's alias. An unknown peer is logged, since refusing would lose data."""
        resolved = self.identity.resolve(peer)
        peer_class = self.identity.classify(resolved)
        if resolved != peer or peer_class == "unexpected":
            fields = {"field": field, "original": peer, "resolved": resolved, "class": peer_class}
            self.events.emit("memory_identity", fields)
        return resolved


def _author(draft: Draft, part: Part, agent: str) -> str:
    by_agent = part.by_agent or part.role == "assistant"
    return part.created_by_peer or (agent if by_agent else draft.scope.human)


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
        if part.supersedes is not None and part.role != "correction":
            raise InputError("invalid_draft", "Only a correction supersedes a memory.")
