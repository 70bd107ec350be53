"""The one way into memory."""

import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime

from dsh_honcho import _ids
from dsh_honcho._errors import InputError
from dsh_honcho._records import Draft, Receipt, Record
from dsh_honcho._sanitizer import Sanitizer
from dsh_honcho._scope import check_source_name


@dataclass(frozen=True, slots=True)
class Admission:
    """Turns drafts into records. A provider passes every write through it before keeping any."""

    assistant: str = "assistant"
    """The peer id of the agent."""
    sanitizer: Sanitizer = field(default_factory=Sanitizer)

    def admit(self, draft: Draft) -> Receipt:
        """Sanitize, attribute and name each part of `draft`."""
        _check(draft)
        cleaned = [self.sanitizer.clean(part.text) for part in draft.parts]
        if not all(clean.text.strip() for clean in cleaned):
            raise InputError("empty_text", "There is no text to remember.")
        scope, key = draft.scope, draft.key or uuid.uuid4().hex
        source_ids = [_ids.source_id(scope, draft.session, key, part.role) for part in draft.parts]
        delivery_id = _ids.delivery_id(scope, source_ids)
        created_at = (draft.created_at or datetime.now(UTC)).astimezone(UTC)
        records = tuple(
            Record(
                scope=scope,
                session=draft.session,
                source_id=source_id,
                delivery_id=delivery_id,
                role=part.role,
                text=clean.text,
                created_at=created_at,
                created_by_peer=(
                    self.assistant if part.by_agent or part.role == "assistant" else scope.human
                ),
                observer=self.assistant,
                supersedes=part.supersedes,
                shared=part.shared and self.sanitizer.clean(part.shared).text,
            )
            for part, clean, source_id in zip(draft.parts, cleaned, source_ids, strict=True)
        )
        return Receipt(
            records,
            redacted=any(clean.redacted for clean in cleaned),
            truncated=any(clean.truncated for clean in cleaned),
        )


def _check(draft: Draft) -> None:
    check_source_name("session", draft.session)
    if draft.key is not None:
        check_source_name("turn", draft.key)
    roles = [part.role for part in draft.parts]
    if len(roles) != 1 and roles != ["user", "assistant"]:
        raise InputError("invalid_draft", "A write is one text, or a prompt and its reply.")
    if draft.created_at is not None and draft.created_at.utcoffset() is None:
        raise InputError("invalid_draft", "The time of a write needs a time zone.")
    for part in draft.parts:
        if part.supersedes is not None:
            check_source_name("superseded", part.supersedes)
            if part.role != "correction":
                raise InputError("invalid_draft", "Only a correction supersedes a memory.")
