"""Ranks a correction above older memories on its subject, even those that it does not supersede."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from dsh_honcho import Hit, Query
from dsh_honcho_sdk._text.analysis import terms

_CHECKED_HITS = 20


class Overrides:
    """Matches hits to corrections by shared terms. It takes one hit per correction passage."""

    def __init__(self, corrections: Sequence[Hit]) -> None:
        self._corrections = corrections
        self._terms = [set(terms(hit.text, query=True)) for hit in corrections]
        self._by_term: defaultdict[int, list[int]] = defaultdict(list)
        for at, its_terms in enumerate(self._terms):
            for term in its_terms:
                self._by_term[term].append(at)

    def apply(self, hits: list[Hit], query: Query) -> list[Hit]:
        """Move corrections up in `hits`, and add missing ones that pass the query's filter."""
        if not self._corrections:
            return hits
        found = {hit.record.source_id: hit for hit in hits}
        ordered: dict[str, Hit] = {}
        for position, hit in enumerate(hits):
            later = self._later_corrections(hit, found) if position < _CHECKED_HITS else []
            for above in (*later, hit):
                source_id = above.record.source_id
                if source_id in found or query.admits(above.record):
                    ordered.setdefault(source_id, found.get(source_id, above))
        return list(ordered.values())

    def _later_corrections(self, hit: Hit, found: dict[str, Hit]) -> list[Hit]:
        """Return the later corrections on the subject of `hit`, newest first."""
        its_terms = set(terms(hit.text, query=True))
        shared = Counter(at for term in its_terms for at in self._by_term.get(term, ()))
        later = []
        for at, count in shared.most_common():
            correction = self._corrections[at]
            overlap = count / min(len(its_terms), len(self._terms[at]))
            # A correction that matches the query itself needs a smaller overlap.
            if correction.record.source_id in found:
                same_subject = overlap >= 0.25
            else:
                same_subject = overlap >= 0.5 and count >= 2
            if same_subject and correction.record.created_at > hit.record.created_at:
                later.append(correction)
        return sorted(later, key=lambda hit: hit.record.created_at, reverse=True)
