"""How well each passage matches the words of a query."""

import numpy as np

from dsh_honcho_sdk._search import text
from dsh_honcho_sdk._search.index import Array, Index, unpack

_MAX_TERMS = 32  # The rarest, one bit each.
_SATURATION, _LENGTH_PENALTY = 0.9, 0.4  # BM25's k1 and b.


class WordMatch:
    """Arrays by passage number."""

    def __init__(self, index: Index, query: str) -> None:
        terms = list(dict.fromkeys(text.terms(query, query=True)))
        postings = index.postings(terms)
        counts = np.array([len(found) for found in postings])
        rarity = np.log1p((len(index) - counts + 0.5) / (counts + 0.5))
        used = [at for at in counts.argsort(kind="stable").tolist() if counts[at]][:_MAX_TERMS]
        self.rarity: Array = np.zeros(_MAX_TERMS, np.float32)
        """The weight of each bit of `matched`."""
        self.rarity[: len(used)] = rarity[used]
        self.whole = float(rarity.sum()) or 1.0
        """The weight of all the query's terms, even those that no passage has."""
        self.score: Array = np.zeros(len(index), np.float32)
        """BM25, scaled so that the best passage has 1."""
        self.matched: Array = np.zeros(len(index), np.uint32)
        """A bit for each term that the passage has."""
        self.labelled: Array = np.zeros(len(index), np.bool_)
        """Whether the query names the passage's label."""

        for bit, at in enumerate(used):
            numbers, repeats = unpack(postings[at])
            length = index.facts["length"][numbers] / index.mean_length
            damping = _SATURATION * (1 - _LENGTH_PENALTY + _LENGTH_PENALTY * length)
            self.score[numbers] += rarity[at] * repeats / (repeats + damping)
            self.matched[numbers] |= 1 << bit
        self.score /= self.score.max() or 1
        for found in index.postings([text.as_label(terms[at]) for at in used]):
            self.labelled[unpack(found)[0]] = True

    def weight(self, bits: Array) -> Array:
        """Sum the rarity of the terms in each set of bits."""
        as_bytes = bits.astype("<u4").view(np.uint8).reshape(-1, 4)
        weights: Array = np.unpackbits(as_bytes, axis=1, bitorder="little") @ self.rarity
        return weights
