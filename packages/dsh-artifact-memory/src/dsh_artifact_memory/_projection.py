"""A card as text: all of it for the local ranker, and an allowlist for Honcho."""

import re
from collections.abc import Callable
from functools import cache

from dsh_artifact_memory._cards import EXPERIMENT_ID, Card
from dsh_honcho import Draft, Part, Scope, name_key

_SHARED_FIELDS = {
    "title": "Experiment card",
    "summary": "Summary",
    "source": "Source",
    "source_version": "Source version",
    "media_type": "Media type",
    "tags": "Tags",
    "shape": "Shape",
    "columns": "Columns",
}
_MAX_LINE_CHARS = 4_000
_WITHHELD = "[withheld]"
_LAST_LINE = re.compile(rf"^Experiment id: ({EXPERIMENT_ID.pattern})\s*\Z", re.MULTILINE)
_MEDIA_TYPE = re.compile(r"(?:application|audio|font|image|model|text|video)/[\w.+-]+")

_PATH = r"""
    (?<![\w/])(?:~|\.{1,2})?/[\w.~$]       # /srv, ~/data, ./out
  | \\[\w\\] | \b[a-z]:/ | ://             # Windows paths, and URLs
  | /[\w.-]*\.[a-z]\w{0,9}\b               # data/out.csv
  | [a-z_]{2}/[\w.=-]{2,}/[\w.]            # three levels, which no date or ratio has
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
  | (?:^|\s)(?:curl|wget|psql|python3?|bash|sh|rm|grep|awk|sed)\s+-
"""
_ROWS = r"""
    ^[^,\s]+(?:,[^,\s]*)+\n[^,\s]+, | \t.*\t | \|.*\|.*\|
  | ^[a-z][^,\s]*(?:,-?[\d.]+){2,}$        # one row of figures
"""
_DIGEST = r"[0-9a-f]{64} | art_[a-z2-7]{52}"


def draft_of(card: Card, scope: Scope, conceal: Callable[[str], str]) -> Draft:
    """Make the write that indexes `card`. The same description always makes the same write."""
    holder = card.holder(scope)
    assert holder is not None

    def shareable(text: str) -> str:
        is_safe = _MEDIA_TYPE.fullmatch(text) or not _unshareable().search(text)
        return text if is_safe and conceal(text) == text else _WITHHELD

    part = Part("card", _text(card, conceal), by_agent=True, shared=_text(card, shareable))
    version = name_key(ascii((card.description(), holder.shared)))
    key = f"{card.experiment_id}:{version}"
    return Draft(scope, holder.session, (part,), key, holder.recorded_at, local=not holder.shared)


def experiment_in(text: str) -> str | None:
    """Give the experiment that the text of a card leads back to."""
    match = _LAST_LINE.search(text)
    return match[1] if match else None


def _text(card: Card, treat: Callable[[str], str]) -> str:
    description, lines = card.description(), []
    for name, label in _SHARED_FIELDS.items():
        if value := description.get(name):
            values = value if isinstance(value, list) else [value]
            line = ", ".join(" ".join(treat(str(each)).split()) for each in values)
            lines.append(f"{label}: {line[:_MAX_LINE_CHARS]}")
    return "\n".join([*lines, f"Experiment id: {card.experiment_id}"])


@cache
def _unshareable() -> re.Pattern[str]:
    """Match what may be more than a description. A false alarm costs only remote search."""
    pattern = "\n|".join([_PATH, _SQL, _CODE, _ROWS, _DIGEST])
    return re.compile(pattern, re.VERBOSE | re.IGNORECASE | re.MULTILINE)
