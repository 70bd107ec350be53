"""Ranks newer information above the older information that it contradicts.

A correction goes above the memories that it corrects, and a later statement on the same subject
goes above the correction. `Corrections` handles the memory that a correction names in `supersedes`.
This module handles the memories that it does not name.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from dsh_honcho import Hit, Query, Record
from dsh_honcho_sdk._search import statements
from dsh_honcho_sdk._search.statements import Change, Claim
from dsh_honcho_sdk._text.analysis import terms

_CHECKED_HITS, _CHECKED_CORRECTIONS = 20, 5
_CHAIN_LINKS = 4
_MOST_OF_QUERY = 0.75


class Overrides:
    """Finds which of a scope's current corrections apply to each hit.

    `passages` has a hit for each passage of the current corrections. `history` has all corrections
    and the memories that they supersede.
    """

    def __init__(self, passages: Sequence[Hit] = (), history: Iterable[Record] = ()) -> None:
        self._records = {record.source_id: record for record in history}
        self._sentences = [(hit, s) for hit in passages for s in statements.statements(hit.text)]
        self._by_term: defaultdict[int, list[int]] = defaultdict(list)
        for at, (_, sentence) in enumerate(self._sentences):
            for term in sentence.key_terms:
                self._by_term[term].append(at)

    def without_lookalikes(self, hits: list[Hit], query: Query) -> list[Hit]:
        """If the query names an id such as `PAY-4100`, drop hits that are about a similar id."""
        if not (wanted := statements.names(query.text)):
            return hits
        texts: defaultdict[str, str] = defaultdict(str)
        for hit in hits:
            texts[_group(hit)] += f"{self._with_superseded(hit)}\n"
        exact = [text for text in texts.values() if wanted & statements.names(text)]
        unanswered = set(terms(query.text, query=True)) - set(terms(" ".join([*wanted, *exact])))

        def is_mistaken(hit: Hit) -> bool:
            text = texts[_group(hit)]
            return statements.is_about_lookalike(text, wanted) and (
                (bool(exact) and hit.record.role == "correction")
                or unanswered.isdisjoint(terms(text))
            )

        return [hit for hit in hits if not is_mistaken(hit)]

    def apply(
        self, hits: list[Hit], query: Query, settled_by: Callable[[Record, Change], Hit | None]
    ) -> list[Hit]:
        """Reorder `hits`, and add what overrides them if it passes the query's filter.

        `settled_by` finds the last statement on a change's subject that is newer than a record.
        """
        if not self._sentences:
            return hits
        asked = frozenset(terms(query.text, query=True))
        found = {hit.record.source_id for hit in hits}

        def corrections_of(hit: Hit) -> list[Hit]:
            matches = self._corrections_on_subject(hit, asked, found)
            later = [each for each in matches if each.record.created_at > hit.record.created_at]
            return sorted(later, key=lambda each: each.record.created_at, reverse=True)

        hits = _put_above(hits, corrections_of, query)
        checked = [hit for hit in hits if hit.record.role == "correction"][:_CHECKED_CORRECTIONS]

        def newer_statements(hit: Hit) -> list[Hit]:
            changes = self._changes(hit, hits) if hit in checked else []
            newer = filter(None, (settled_by(hit.record, change) for change in changes))
            last = max(newer, key=lambda each: each.record.created_at, default=None)
            return [*corrections_of(last), last] if last else []

        return _put_above(hits, newer_statements, query)

    def _corrections_on_subject(
        self, hit: Hit, asked: frozenset[int], found: set[str]
    ) -> list[Hit]:
        """Return the corrections about the sentence of `hit` that best fits the query."""
        its_terms, its_names = set(terms(hit.text, query=True)), statements.names(hit.text)
        matched, old = asked & its_terms, statements.closest(hit.text, asked)
        matches = []
        for at in sorted({at for term in old.key_terms for at in self._by_term.get(term, ())}):
            correction, sentence = self._sentences[at]
            context = self._with_superseded(correction)
            covered = matched.intersection(terms(context, query=True))
            if correction.record.source_id in found and (
                len(covered) >= _MOST_OF_QUERY * len(matched)
            ):
                shared = len(its_terms.intersection(sentence.key_terms))
                same_subject = 4 * shared >= min(len(its_terms), len(sentence.terms))
            else:
                same_subject = statements.rewords(sentence, old) and self._may_apply(
                    correction, sentence, old
                )
            if same_subject and not statements.is_about_lookalike(context, its_names):
                matches.append(correction)
        return matches

    def _may_apply(self, correction: Hit, sentence: Claim, old: Claim) -> bool:
        """Tell whether `correction` may apply to `old`, although it supersedes another memory.

        That is so only if `old` has the same error as that memory.
        """
        if not (target := self._records.get(correction.record.supersedes or "")):
            return True
        change = Change(statements.closest(target.text, sentence.terms), sentence)
        return change.has_old_value(old) and change.is_settled_by(old)

    def _changes(self, correction: Hit, hits: list[Hit]) -> list[Change]:
        """List what a correction has changed: in the memories that it supersedes, or in `hits`."""
        its_terms = set(terms(correction.text, query=True))
        named = self._superseded(correction.record)
        texts = [record.text for record in named] or [
            hit.text for hit in hits[:_CHECKED_HITS] if hit.record.role != "correction"
        ]
        changes = []
        for text in texts:
            wrong = statements.closest(text, its_terms)
            right = statements.closest(correction.text, wrong.terms)
            if named or statements.rewords(right, wrong):
                changes.append(Change(wrong, right))
        return changes[:_CHAIN_LINKS]

    def _superseded(self, record: Record) -> list[Record]:
        """List the memories that `record` supersedes, directly or through a few corrections."""
        chain = [record]
        while len(chain) <= _CHAIN_LINKS and (old := self._records.get(chain[-1].supersedes or "")):
            chain.append(old)
        return chain[1:]

    def _with_superseded(self, hit: Hit) -> str:
        """Return a hit's text and the sentences that it corrects, which may name its subject."""
        if not (chain := self._superseded(hit.record)):
            return hit.text
        its_terms = set(terms(hit.text, query=True))
        return "\n".join([hit.text, *(statements.closest(r.text, its_terms).text for r in chain)])


def _put_above(hits: list[Hit], above: Callable[[Hit], list[Hit]], query: Query) -> list[Hit]:
    """Insert the hits that `above(hit)` returns in front of each hit and its group."""
    found = {hit.record.source_id: hit for hit in hits}
    leading: defaultdict[str, list[Hit]] = defaultdict(list)
    for hit in hits[:_CHECKED_HITS]:
        leading[_group(hit)] += above(hit)
    ordered: dict[str, Hit] = {}
    for hit in hits:
        for each in (*leading.pop(_group(hit), ()), hit):
            source_id = each.record.source_id
            if source_id in found or query.admits(each.record):
                ordered.setdefault(source_id, found.get(source_id, each))
    return list(ordered.values())


def _group(hit: Hit) -> str:
    return hit.group or hit.record.source_id
