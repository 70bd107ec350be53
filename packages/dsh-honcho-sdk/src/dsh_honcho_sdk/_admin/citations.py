"""Checks a digest item, from a model or from an import, against the turns that it cites."""

from dataclasses import replace
from sqlite3 import Connection

from dsh_honcho import InputError, Record
from dsh_honcho_sdk._store import memories, tombstones
from dsh_honcho_sdk._text.rules.quotes import find_quote


def checked(db: Connection, record: Record) -> Record | InputError:
    """Return a digest item in the form to store, or the error that explains why it is refused.

    A rule's quote is replaced by the prompt's exact words, since it is shown as what the user said.
    """
    item = record.item
    # An item that cites a forgotten turn is dropped later, as forgotten.
    if item is None or tombstones.cites_forgotten(db, record):
        return record
    cited = [memories.get(db, record.scope, source) for source in item.sources]
    turns = [each for each in cited if each and each.is_turn and each.session == record.session]
    if len(turns) < len(cited):
        return InputError(
            "unknown_citation",
            "The digest item cites something that is not a stored turn of its own session.",
            "Import its turns too, with the source_ids that `sources` gives.",
        )
    replaced = memories.get(db, record.scope, record.supersedes) if record.supersedes else None
    if replaced and replaced.item is None:
        return InputError(
            "invalid_digest",
            "A digest item can replace only another digest item.",
            "Leave `supersedes` out, or write the row as a correction.",
        )
    if item.kind != "rule":
        return record
    for prompt in (memories.of_delivery(db, turn.scope, turn.delivery_id)[0] for turn in turns):
        is_own = prompt.role == "user" and prompt.by_human
        if is_own and (span := find_quote(item.quote or "", prompt.text)):
            return replace(record, item=replace(item, quote=prompt.text[slice(*span)]))
    return InputError(
        "unquoted_rule",
        "The rule's quote is not something that the user typed in the turns that it cites.",
        "Quote the user exactly, and not from a paste, a quotation or code.",
    )
