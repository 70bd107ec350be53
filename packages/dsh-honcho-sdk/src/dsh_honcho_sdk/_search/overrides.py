"""Lifts a correction above the older memories on its subject, named in `supersedes` or not."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from dsh_honcho import Hit, Query
from dsh_honcho_sdk._text.analysis import terms

_CHECKED = 20


class Overrides:
    def __init__(self, corrections: Sequence[Hit]) -> None:
        """`corrections` has a hit for each passage of each."""
        self._corrections = corrections
        self._terms = [set(terms(hit.text, query=True)) for hit in corrections]
        self._having: defaultdict[int, list[int]] = defaultdict(list)
        for at, its_terms in enumerate(self._terms):
            for term in its_terms:
                self._having[term].append(at)

    def apply(self, hits: list[Hit], query: Query) -> list[Hit]:
        """Reorder `hits`, and add the corrections that they lack and that `query` admits."""
        if not self._corrections:
            return hits
        found = {hit.record.source_id: hit for hit in hits}
        ordered: dict[str, Hit] = {}
        for position, hit in enumerate(hits):
            for above in (*(self._of(hit, found) if position < _CHECKED else ()), hit):
                source_id = above.record.source_id
                if source_id in found or query.admits(above.record):
                    ordered.setdefault(source_id, found.get(source_id, above))
        return list(ordered.values())

    def _of(self, hit: Hit, found: dict[str, Hit]) -> list[Hit]:
        """Give the later corrections on the subject of `hit`, newest first."""
        its_terms = set(terms(hit.text, query=True))
        shared = Counter(at for term in its_terms for at in self._having.get(term, ()))
        later = []
        for at, count in shared.most_common():
            correction = self._corrections[at]
            overlap = count / min(len(its_terms), len(self._terms[at]))
            # One that the query found too needs less in common.
            if correction.record.source_id in found:
                same_subject = overlap >= 0.25
            else:
                same_subject = overlap >= 0.5 and count >= 2
            if same_subject and correction.record.created_at > hit.record.created_at:
                later.append(correction)
        return sorted(later, key=lambda hit: hit.record.created_at, reverse=True)
