"""Checks a digest item against the turns that it cites, whether a model or an import brought it."""

from sqlite3 import Connection

from dsh_honcho import InputError, Record
from dsh_honcho_sdk._store import memories, tombstones
from dsh_honcho_sdk._text.rules.quotes import find_quote


def problem_of(db: Connection, record: Record) -> InputError | None:
    """Return why a digest item must be refused, or None if it may be stored."""
    item = record.item
    if item is None or tombstones.cites_forgotten(db, record):  # That one counts as forgotten.
        return None
    cited = [memories.get(db, record.scope, source) for source in item.sources]
    turns = [each for each in cited if each and each.is_turn and each.session == record.session]
    if len(turns) < len(cited):
        return InputError(
            "unknown_citation",
            "The digest item cites something that is not a stored turn of its own session.",
            "Import its turns too, with the source_ids that `sources` gives.",
        )
    prompts = (memories.of_delivery(db, turn.scope, turn.delivery_id)[0] for turn in turns)
    own = (prompt.text for prompt in prompts if prompt.role == "user" and prompt.by_human)
    if item.kind == "rule" and not any(find_quote(item.quote or "", text) for text in own):
        return InputError(
            "unquoted_rule",
            "The rule's quote is not something that the user typed in the turns that it cites.",
            "Quote the user exactly, and not from a paste, a quotation or code.",
        )
    return None
