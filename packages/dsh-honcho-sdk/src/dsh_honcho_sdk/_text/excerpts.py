"""Cuts a long text to the lines that matter, keeping its conclusion and balanced code fences."""

import bisect
import heapq
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from dsh_honcho import GAP, cut_to_tokens, estimate_tokens
from dsh_honcho_sdk._text import analysis

_LONG_LINE = 200
"""A line with more characters, or one that has filler, is cut into sentences."""
_SENTENCE_END = re.compile(r"[.!?。！？；](?<![.!?](?=\S))|:(?= (?:Now|Let me|First)\b)")
_LIST_NUMBER = re.compile(r"[\s#*]*\d+\.")
"""The full stop after the number of a list item ends no sentence."""
_PART_OF_SENTENCE = re.compile(r".{1,300}$|.{1,200}(?=\s)|.{1,200}")
"""A sentence of up to 300 characters, or a part of a longer one that ends at a space if it can."""
_FENCE = re.compile(r"\s*(`{3,}|~{3,})[^`]*$")
_BLANK_LINES = re.compile(r"\n(?:[^\S\n]*\n){3,}")
_EMPTY_CODE = re.compile(r"\n?^(`{3,}|~{3,})\w*\n{1,3}\1$", re.MULTILINE)
_FILLER = re.compile(
    r"[\W_]*$|\W*(?:(?:perfect|great|excellent|good|sure|ok|okay|ah|now|first|next|finally|please"
    r"|question|idea|point|catch|perfecto|excelente|listo|ahora|完美|很好|太好了|好的|首先|接下来|现在)\W*)*"
    r"(?:$|let(?: me|'s)\b|i'll (?:help|check|start|look|analy[sz]e|examine)"
    r"|the user (?:wants|is asking)|thanks? (?:you )?for\b"
    r"|i (?:see|understand)(?: now| the \w+)?\W*$|i have (?:all|enough|a (?:clear|good))\b"
    r"|(?:\w+ )?would you (?:like|prefer)|(?:do|if) you want|want me to|is there anything"
    r"|should i\b|feel free|you're (?:absolutely )?right\W*$|i apologi[sz]e"
    r"|d[eé]jame\b|voy a (?:ayudar|revisar|verificar|buscar|leer|ver|analizar)(?:te|l[oa]s?)?\b"
    r"|(?:quieres|quer[eé]s) que\b|te gustar[ií]a|(?:承知|了解)(?:了|です|(?:いた)?しました)?\W*$"
    r"|让我|我来|需要我|如果?(?:还有|需要|有任何))"
    r"|\W*now,? (?:i(?:'ll| will| need)|we need)\b",
    re.IGNORECASE,
)
"""In a reply: praise, offers of help, and the narration of its next step."""
_LEAD_IN = re.compile(r"\s*#{1,6} .*|.*[:：][*\s]*|\W*\d*\W*\*\*[^*]*\*\*\s*")
"""A heading, or a line that ends in a colon. It is of little use without the next."""
_VERDICT = re.compile(
    r"\W{0,8}(?:(?:the |my )?(?:root |real |actual )?"
    r"(?:cause|fix|solution|conclusion|recommendation|findings?|problem|issue|bug)"
    r"(?:\W*$|\W*:| (?:is|was)\b)|.{0,3}(?:结论|原因|解决方案))",
    re.IGNORECASE,
)
_QUESTION = re.compile(r"[?？][*\s]*$")
"""Matches a question. The agent's questions score lower than its findings and actions."""
_ERROR = re.compile(
    r"(?:error|exception|fatal|panic|failed|错误)(?:\W?\w*\d\W?)?[:：]", re.IGNORECASE
)
_SEARCHED_PASSAGES = 4
"""Terms are looked for only in the best passages, so that a long reply costs no more time."""

_SHARE_FORWARD, _SHARE_BACKWARD = 0.6, 0.35
"""A line scores up to 1 for its terms, and passes these shares on to the lines around it."""
_COMMON_TERM_POWER = 0.3
"""A term's weight is divided by this power of the number of lines that have it."""
_FREE_REPEATS, _REPEAT_FACTOR = 2, 0.8
"""Lines with the same terms score less with each repeat, after the first few repeats."""
_PASSAGE_BONUS = 0.15
"""The bonus for each line of the best passage. Other passages get a proportional bonus."""
_CODE_FACTOR, _FILLER_FACTOR, _QUESTION_FACTOR = 0.6, 0.2, 0.5
_NEIGHBOUR_FACTOR = 1.6
"""A line counts this much more once the one before or after it is chosen."""
_END_LINES, _OPENING_DECAY, _ENDING_DECAY = 20, 0.75, 0.7
"""The bonus for each end of a text covers this many lines, and decays by these factors per line."""
_AFTER_LEAD_IN = 0.95
"""The line after a lead-in gets at least this share of the lead-in's score."""
_LEAST_SCORE, _LEAST_SCORE_ALONE = 0.05, 0.25
"""The minimum score of a line next to a chosen line, and of a line with no chosen neighbour."""
_LEAST_SCORE_OF_FILLER = 0.2
"""The minimum score of filler, which reaches it only by matching the query very well."""
_FRAGMENT_TOKENS = 5
"""An isolated line with fewer tokens than this is dropped."""
_SCRAP_WORDS = 6
"""A part of a code block is dropped if it has fewer words than this."""
_NEWLINE_TOKENS, _GAP_TOKENS, _FENCE_TOKENS = 0.25, 1.5, 3
"""The extra tokens that a line costs: its newline, a gap mark if isolated, and code fences."""


class Emphasis(NamedTuple):
    """Score bonuses for certain lines, in addition to their score for matching the query."""

    opening: float
    ending: float
    verdict: float = 0
    """For a line that gives a cause, a fix or a conclusion."""
    error: float = 0
    """For the last error message."""
    skips_filler: bool = False


PROMPT, PASTE = Emphasis(1.2, 0.3), Emphasis(0.8, 0.8, error=1.5)
REPLY = Emphasis(0.4, 0.4, verdict=0.6, skips_filler=True)
OUTCOME = REPLY._replace(opening=0.8)
"""For the reply to a follow-up, whose first words usually say what was decided."""


class _Piece(NamedTuple):
    """A line, or a sentence of a long line."""

    start: int
    stop: int
    fence: str
    """The line that opened the code block around it, if there is one."""
    is_filler: bool = False


def excerpt(
    text: str,
    tokens: float,
    emphasis: Emphasis,
    weights: Mapping[int, float] = {},
    passage_scores: Sequence[float] = (),
) -> str:
    """Return the best parts of `text`, verbatim and in order, in about `tokens` tokens.

    `weights` are those of the query's terms, and `passage_scores` rate the text's passages.
    """
    pieces = list(_pieces(text, skips_filler=emphasis.skips_filler))
    if not pieces:
        return cut_to_tokens(text.strip(), tokens)
    if estimate_tokens(text) <= tokens:
        return _joined(text, pieces, range(len(pieces)))
    scores = _scores(text, pieces, emphasis, weights, passage_scores)
    texts = [text[start:stop] for start, stop, *_ in pieces]
    chosen: set[int] = set()
    best = scores.index(max(scores))
    for at in _in_order_of_choice(scores, chosen):
        if chosen and pieces[at].is_filler and scores[at] < _LEAST_SCORE_OF_FILLER:
            continue
        is_alone, fence = at - 1 not in chosen and at + 1 not in chosen, pieces[at].fence
        if chosen and scores[at] < (_LEAST_SCORE_ALONE if is_alone else _LEAST_SCORE):
            continue
        marks = _GAP_TOKENS + _FENCE_TOKENS * bool(fence) if is_alone else 0
        cost = estimate_tokens(texts[at]) + _NEWLINE_TOKENS + marks
        if cost <= tokens:
            chosen.add(at)
            tokens -= cost
        elif not chosen and not fence:  # A weaker line must not stand in for the best one.
            return cut_to_tokens(texts[at].strip(), tokens)
    chosen -= _scraps_of_code(pieces, texts, chosen) - {best}
    for at in sorted(chosen - {best}, reverse=True):
        is_fragment = at - 1 not in chosen and estimate_tokens(texts[at]) < _FRAGMENT_TOKENS
        if at + 1 not in chosen and (is_fragment or _LEAD_IN.fullmatch(texts[at])):
            chosen.remove(at)
    return _joined(text, pieces, sorted(chosen or [best]))


def _scraps_of_code(pieces: Sequence[_Piece], texts: Sequence[str], chosen: set[int]) -> set[int]:
    """Find the chosen parts of code blocks that are too small to make sense, such as a brace."""
    scraps: set[int] = set()
    for (fence, is_chosen), group in itertools.groupby(
        range(len(pieces)), lambda at: (pieces[at].fence, at in chosen)
    ):
        if fence and is_chosen:
            run = list(group)
            beside = pieces[max(0, run[0] - 1) : run[0]], pieces[run[-1] + 1 : run[-1] + 2]
            is_partial = any(piece.fence for side in beside for piece in side)
            words = sum(len(re.findall(r"\w+", texts[at])) for at in run)
            if is_partial and words < _SCRAP_WORDS:
                scraps.update(run)
    return scraps


def _in_order_of_choice(scores: Sequence[float], chosen: set[int]) -> Iterator[int]:
    """Yield the lines best first, while the caller adds the ones that it takes to `chosen`.

    The neighbours of a chosen line move up, because a passage reads better than scattered lines.
    """
    queue = sorted((-score, at) for at, score in enumerate(scores))
    while queue:
        _, at = heapq.heappop(queue)
        if at not in chosen:
            yield at
            for neighbour in (at - 1, at + 1):
                if at in chosen and 0 <= neighbour < len(scores):
                    heapq.heappush(queue, (-scores[neighbour] * _NEIGHBOUR_FACTOR, neighbour))


def _pieces(text: str, *, skips_filler: bool) -> Iterator[_Piece]:
    fence, marks = "", ""
    for line in re.finditer(r"[^\n]+", text):
        if line[0].isspace():
            continue
        found = _FENCE.match(line[0])
        if found and not fence:
            fence, marks = line[0].strip(), found[1]
        elif found and line[0].strip() == found[1] and found[1].startswith(marks):
            fence = ""
        elif fence or not skips_filler:
            spans = [line.span()] if len(line[0]) <= _LONG_LINE else _sentences(text, *line.span())
            yield from (_Piece(*span, fence) for span in spans)
        else:
            yield from _prose_of_reply(text, *line.span())


def _prose_of_reply(text: str, start: int, stop: int) -> list[_Piece]:
    """Cut a line of a reply so that each sentence of filler is a piece by itself."""
    sentences = [
        _Piece(*span, "", bool(_FILLER.match(text, *span)))
        for span in _sentences(text, start, stop)
    ]
    if stop - start > _LONG_LINE or any(each.is_filler for each in sentences):
        return sentences
    return [_Piece(start, stop, "")]


def _sentences(text: str, start: int, stop: int) -> Iterator[tuple[int, int]]:
    number = _LIST_NUMBER.match(text, start, stop)
    ends = [
        end.end() for end in _SENTENCE_END.finditer(text, number.end() if number else start, stop)
    ]
    for span in itertools.pairwise([start, *ends, stop]):
        for part in _PART_OF_SENTENCE.finditer(text, *span):
            if not part[0].isspace():
                yield part.span()


def _scores(
    text: str,
    pieces: Sequence[_Piece],
    emphasis: Emphasis,
    weights: Mapping[int, float],
    passage_scores: Sequence[float],
) -> list[float]:
    starts = [start for start, _ in analysis.passages(text)]
    of_passage = list(passage_scores) if len(passage_scores) == len(starts) else [0.0] * len(starts)
    searched = sorted(range(len(starts)), key=lambda at: -of_passage[at])[:_SEARCHED_PASSAGES]
    passages = [bisect.bisect(starts, piece.start) - 1 for piece in pieces]
    matched = [
        weights.keys() & analysis.terms(text[piece.start : piece.stop], as_english=True)
        if weights and passage in searched
        else set()
        for piece, passage in zip(pieces, passages, strict=True)
    ]
    # A term that is on many lines of this text does little to tell them apart.
    counts = Counter(term for terms in matched for term in terms)
    scores = _spread(
        [sum(weights[t] / counts[t] ** _COMMON_TERM_POWER for t in terms) for terms in matched]
    )
    # The same goes for a line that only repeats the terms of earlier lines.
    repeats: Counter[frozenset[int]] = Counter()
    for at, terms in enumerate(map(frozenset, matched)):
        if terms:
            scores[at] *= _REPEAT_FACTOR ** max(0, repeats[terms] - _FREE_REPEATS)
            repeats[terms] += 1
    best_passage = max(of_passage) or 1
    prose = []
    for at, (start, stop, fence, is_filler) in enumerate(pieces):
        scores[at] += _PASSAGE_BONUS * max(of_passage[passages[at]], 0) / best_passage
        if fence:
            scores[at] *= _CODE_FACTOR
        elif is_filler:
            scores[at] *= _FILLER_FACTOR
        elif emphasis.skips_filler and _QUESTION.search(text, start, stop):
            scores[at] *= _QUESTION_FACTOR
        else:
            prose.append(at)
            scores[at] += emphasis.verdict * bool(_VERDICT.match(text, start, stop))
    if emphasis.error and (errors := _errors(text, pieces)):
        scores[errors[-1]] += emphasis.error
    ends = prose or list(range(len(pieces)))
    for distance, (first, last) in enumerate(zip(ends[:_END_LINES], reversed(ends), strict=False)):
        scores[first] += emphasis.opening * _OPENING_DECAY**distance
        scores[last] += emphasis.ending * _ENDING_DECAY**distance
    for at in prose:
        is_ahead = at + 1 < len(pieces) and scores[at] > max(scores[at + 1], _LEAST_SCORE)
        if is_ahead and _LEAD_IN.fullmatch(text, pieces[at].start, pieces[at].stop):
            scores[at + 1] = max(scores[at + 1], _AFTER_LEAD_IN * scores[at])
    return scores


def _errors(text: str, pieces: Sequence[_Piece]) -> list[int]:
    return [at for at, piece in enumerate(pieces) if _ERROR.search(text, piece.start, piece.stop)]


def _spread(own: list[float]) -> list[float]:
    """Let each score reach the lines around it, and scale the best to 1."""
    scores, forward, backward = list(own), 0.0, 0.0
    for at in range(1, len(own)):
        forward = _SHARE_FORWARD * (forward + own[at - 1])
        backward = _SHARE_BACKWARD * (backward + own[-at])
        scores[at] += forward
        scores[-at - 1] += backward
    best = max(scores) or 1
    return [score / best for score in scores]


def _joined(text: str, pieces: Sequence[_Piece], chosen: Sequence[int]) -> str:
    """Join pieces, with a mark for each gap, and with a fence at both ends of any code."""
    runs: list[list[int]] = []
    for at in chosen:
        if runs and runs[-1][-1] == at - 1:
            runs[-1].append(at)
        else:
            runs.append([at])
    parts: list[str] = []
    for run in runs:
        first, last = pieces[run[0]], pieces[run[-1]]
        body = _BLANK_LINES.sub("\n\n", text[first.start : last.stop])
        if first.fence:
            body = f"\n{first.fence}\n{body}"
        elif not parts or text[first.start - 1] != "\n":  # A list item keeps its indentation.
            body = body.lstrip()
        closing = _FENCE.match(last.fence)
        body = _EMPTY_CODE.sub("", f"{body}\n{closing[1]}\n" if closing else f"{body.rstrip()} ")
        parts.append(body + GAP * (run[-1] < len(pieces) - 1))
    joined = f"{GAP} " * (chosen[0] > 0) + "\n".join(parts)
    return joined.replace(f"{GAP} \n", f"{GAP}\n").replace(f"{GAP}\n\n", f"{GAP}\n").strip()
