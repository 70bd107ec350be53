"""A memory as a row of JSON, the form in which it leaves the store."""

from dsh_honcho import Json, Record


def to_row(record: Record) -> Json:
    """Give every field of `record`. `supersedes` is there only if it replaces another."""
    row = {
        "project": record.scope.project,
        "session": record.session,
        "role": record.role,
        "text": record.text,
        "created_at": record.created_at.isoformat(),
        "source_id": record.source_id,
        "created_by_peer": record.created_by_peer,
        "observer": record.observer,
        "observed": record.scope.human,
    }
    return row if record.supersedes is None else {**row, "supersedes": record.supersedes}
