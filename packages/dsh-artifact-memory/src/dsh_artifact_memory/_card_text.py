"""Renders a card as text: in full for local search, and without unsafe fields for Honcho."""

import hashlib
import re
from collections.abc import Callable
from functools import cache

from dsh_artifact_memory._cards import DISPLAY_FIELDS, EXPERIMENT_ID, Card
from dsh_honcho import Draft, Json, Part, Scope

_MAX_LINE_CHARS = 4_000
_WITHHELD = "[withheld]"
_LAST_LINE = re.compile(rf"^Experiment id: ({EXPERIMENT_ID.pattern})\s*\Z", re.MULTILINE)
_MEDIA_TYPE = re.compile(r"(?:application|audio|font|image|model|text|video)/[\w.+-]+")

_PATH = r"""
    (?<![\w/])(?:~|\.{1,2})?/[\w.~$]       # /srv, ~/data, ./out
  | \\[\w\\] | \b[a-z]:/ | ://             # Windows paths, and URLs
  | /[\w.-]*\.[a-z]\w{0,9}\b               # data/out.csv
  | [a-z_]{2}/[\w.=-]{2,}/[\w.]            # three levels, which no date or ratio has
  | (?<![\w/])(?:data|out|outputs?|results?|exports?|src|tmp|build|dist|logs?|raw|docs)/\w
  | \b(?:to|in|into|at|from|under)\s+(?-i:[a-z_][\w.-]{2,})/      # "saved to x/y", but no rate
    (?!(?:s|h|sec|second|min|minute|hour|day|week|month|year)\b)\w
  | \b[a-z]\w*_\w+/\w | [a-z]/[a-z]\w*_\w | \w/(?:\s|$)           # run_2/a, a/run_2, runs/
  | \w\.(?:csv|tsv|jsonl?|parquet|arrow|feather|np[yz]|pkl|xlsx?|sqlite3?|db|sql|py|ipynb)\b
"""
_SQL = r"""
    (?-i:\b(?:SELECT|WHERE|JOIN|HAVING|GROUP\ BY|ORDER\ BY)\b)
  | \bselect\s+(?:distinct\s+)?(?:[*\d'"]|[\w.]+\s*(?:[,(+*|]|\s(?:as|from)\b))
  | \bselect\b.*\bfrom\s+[\w.]+\s+(?:\w+\s+)?(?:where|join|limit|group|order)\b
  | \bfrom\s+[\w.]+\s+select\s | (?-i:\b(?:MATCH\s*\(|SHOW\ [A-Z]{4}))
  | \b(?:insert|merge)\s+into\b | \bdelete\s+from\b | \bupdate\s+\S+\s+set\b
  | \b(?:create|drop|alter|truncate)\s+(?:or\s+replace\s+)?(?:table|view|index)\b
  | \bwith\s+\w+\s+as\s*\( | \bwhere\s+[\w.]+\s*(?:[<>]|(?:in|like|between)\s*[('\d])
"""
_CODE = r"""
    [`{}] | \w\s*[!<>+:-]?=+\s*\S | => | \$\( | && | \s\|\s*\w+\s+-   # also any parameter
  | \w\((?!s\)) | \w\[                     # calls and subscripts, but not "file(s)"
  | (?-i:(?:^|[;:]\s*)import\s+[\w.]+\s*(?:$|[;,]|as\s) | \bfrom\s+[\w.]+\s+import\b)
  | (?-i:(?:^|[;:]\s*)for\s+\w+(?:,\s*\w+)*\s+in\s+[\w.]+:)
  | (?-i:\blambda\s+[\w, ]+: | \bimport\s+\w+\s+as\s)
  | (?-i:\b[a-z]\w+\s+--?[a-zA-Z][\w-]*(?:\s|$))   # a command with an option
  | (?-i:\|\s*(?:wc|sort|uniq|head|tail|grep|awk|sed|cut|tr|jq|xargs|tee|less|cat|sh|bash)\b)
"""
_ROWS = r"""
    ^[^,\s]+(?:,[^,\s]*)+\n[^,\s]+, | \t.*\t | \|.*\|.*\|
  | ^[a-z][^,\s]*(?:,-?[\d.]+){2,}$        # one row of figures
"""
_DIGEST = r"[0-9a-f]{64} | art_[a-z2-7]{52}"


def draft_of(held_by: Scope, scope: Scope, conceal: Callable[[str], str], card: Card) -> Draft:
    """Return the idempotent draft that indexes `card`.

    `held_by` is `scope` with its aliases resolved.
    """
    holder = card.holder(held_by)
    assert holder is not None

    def shareable(text: str) -> str:
        is_safe = _MEDIA_TYPE.fullmatch(text) or not _unshareable().search(text)
        return text if is_safe and conceal(text) == text else _WITHHELD

    # The id leaves out the user, so that an adopted card remains the same memory.
    recording = ascii((card.experiment_id, card.description(), holder.recorded_at.timestamp()))
    part = Part(
        "card",
        _text(card, conceal),
        by_agent=True,
        shared=_text(card, shareable),
        source_id=hashlib.sha256(recording.encode()).hexdigest(),
    )
    return Draft(
        scope, holder.session, (part,), created_at=holder.recorded_at, local=not holder.shared
    )


def experiment_in(text: str) -> str | None:
    """Return the experiment id on the last line of a card's text."""
    match = _LAST_LINE.search(text)
    return match[1] if match else None


def _text(card: Card, filter_value: Callable[[str], str]) -> str:
    description, lines = card.description(), []
    for name, label in DISPLAY_FIELDS.items():
        if value := description.get(name):
            line = ", ".join(" ".join(filter_value(each).split()) for each in _values(value))
            lines.append(f"{label}: {line[:_MAX_LINE_CHARS]}")
    return "\n".join([*lines, f"Experiment id: {card.experiment_id}"])


def _values(field: str | list[object] | Json) -> list[str]:
    if isinstance(field, dict):
        return [f"{name}: {size}" for name, size in field.items()]
    return [field] if isinstance(field, str) else list(map(str, field))


@cache
def _unshareable() -> re.Pattern[str]:
    """Return the pattern for what is withheld from Honcho: paths, SQL, code, rows and digests."""
    pattern = "\n|".join([_PATH, _SQL, _CODE, _ROWS, _DIGEST])
    return re.compile(pattern, re.VERBOSE | re.IGNORECASE | re.MULTILINE)
