"""Tracks what is already in the model's context, so that recall does not repeat it."""

import re
import unicodedata
from collections.abc import Sequence

from dsh_agent_memory import _block
from dsh_honcho import GAP, REDACTED, Context, estimate_tokens

_MIN_SUBSTRING_CHARS = 40
"""A shorter text must match whole lines, since it could be a substring by chance."""
_RECENT_TEXTS, _RECENT_CHARS = 6, 2500
# Where a stored text can differ from the original: at redactions, cuts, code fences and the joins
# between messages.
_DIFFERENCE = re.compile(rf"{re.escape(REDACTED)}|\[?{GAP}\]?|\n\n|^[`~]{{3,}}.*$", re.MULTILINE)


class SessionContext:
    """Reads the prompts, replies and recall blocks that the model still sees."""

    def __init__(self, texts: Sequence[str]) -> None:
        blocks = [text for text in texts if _block.is_block(text)]
        self._said = [text for text in texts if text and not _block.is_block(text)]
        self.has_brief = any(map(_block.has_brief, blocks))
        self.recalled_tokens = sum(map(estimate_tokens, blocks))
        self._turns = max((len(self._said) + 1) // 2, len(blocks))
        self._ids = {id_ for block in blocks for id_ in _block.related_ids(block)}
        joined = "\n".join(["", *(_block.without_labels(text).strip() for text in texts), ""])
        self._text = unicodedata.normalize("NFC", joined).replace("\r\n", "\n")

    def holds(self, text: str) -> bool:
        """Tell whether the model sees all of `text`, a stored text or an excerpt of one."""
        text = text.strip()
        pieces = [piece for each in _DIFFERENCE.split(text) if (piece := each.strip())]
        if not pieces or (pieces == [text] and len(text) < _MIN_SUBSTRING_CHARS):
            return f"\n{text}\n" in self._text
        return all(piece in self._text for piece in pieces)

    def for_query(self, session: str) -> Context:
        recent = self._said[:1] + self._said[1:][-_RECENT_TEXTS:]
        return Context(
            session,
            self._turns,
            tuple(text[:_RECENT_CHARS] for text in recent),
            frozenset(self._ids),
            self.holds,
        )
