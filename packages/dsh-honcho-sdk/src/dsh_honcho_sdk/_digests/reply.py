"""Turns the model's reply into drafts. Admission and `citations` then check each of them."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

from pydantic import BaseModel, Field, ValidationError

from dsh_honcho import DigestItem, DigestKind, Draft, Part, Record, UnavailableError
from dsh_honcho_sdk._digests.request import Request
from dsh_honcho_sdk._text.item_questions import with_questions

_MOST_ITEMS = 25


class _Item(BaseModel):
    kind: Literal["decision", "fix", "dead-end", "fact", "rule"]
    text: str
    turns: list[int] = Field(min_length=1)
    questions: str | list[str] | None = None
    quote: str | None = None
    replaces: str | list[str] | None = None


class _Reply(BaseModel):
    status: str = Field(pattern=r"\S")
    items: list[object] = []


class Drafts(NamedTuple):
    """The items of a reply, with the status last."""

    drafts: list[Draft]
    refused: int
    """How many items were malformed, or cited a turn that the request did not have."""


def read_reply(request: Request, text: str) -> Drafts:
    """Read the JSON object in `text`. If there is none, raise `UnavailableError`."""
    try:
        value, _ = json.JSONDecoder(strict=False).raw_decode(text, text.index("{"))
        reply = _Reply.model_validate(value)
    except (ValueError, RecursionError):
        raise UnavailableError(
            "malformed_digest", "The model's reply was not a digest in the form that was asked for."
        ) from None
    prompts = {number: turn.prompt for number, turn in enumerate(request.turns, 1)}
    known = {f"K{number}": each for number, each in enumerate(request.known, 1)}
    drafts = []
    for position, value in enumerate(reply.items[:_MOST_ITEMS]):
        with suppress(ValidationError, KeyError):
            item = _Item.model_validate(value)
            cited = [prompts[number] for number in item.turns]
            replaced = next((known[id_] for id_ in _words(item.replaces) if id_ in known), None)
            key = f"{request.key} {position}"
            drafts.append(_draft(key, item.kind, _text_of(item), cited, item.quote, replaced))
    refused = len(reply.items) - len(drafts)
    status = " ".join(reply.status.split())
    return Drafts([*drafts, _draft(request.key, "status", status, [*prompts.values()])], refused)


def _text_of(item: _Item) -> str:
    questions = [item.questions] if isinstance(item.questions, str) else item.questions or []
    return with_questions(" ".join(item.text.split()), questions)


def _words(value: str | list[str] | None) -> list[str]:
    return (value if isinstance(value, str) else " ".join(value or ())).replace(",", " ").split()


def _draft(
    key: str,
    kind: DigestKind,
    text: str,
    cited: Sequence[Record],
    quote: str | None = None,
    replaced: Record | None = None,
) -> Draft:
    item = DigestItem(kind, tuple(prompt.source_id for prompt in cited), quote)
    last = max(cited, key=lambda prompt: prompt.created_at)
    # History is digested newest first, and an older item must not replace a newer one.
    if kind == "rule" or (replaced and replaced.created_at > last.created_at):
        replaced = None
    part = Part("digest", text, supersedes=replaced.source_id if replaced else None, item=item)
    return Draft(last.scope, last.session, (part,), key, last.created_at)
