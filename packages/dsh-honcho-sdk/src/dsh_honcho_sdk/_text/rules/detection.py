"""Weighs each typed sentence: is it meant to hold beyond the task at hand?"""

import enum
import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

from dsh_honcho import estimate_tokens
from dsh_honcho_sdk._text.cues import compiled
from dsh_honcho_sdk._text.rules import endings, typed, wording
from dsh_honcho_sdk._text.rules.subjects import Subject, subject_of

CERTAIN = 6
"""A sentence with this score is a rule. One with less has to be said in several sessions."""
POSSIBLE = 2
EXPLICIT = 20
"""The score of a rule that the user has added by command."""

_MAX_TOKENS = 80
_MAX_STATEMENTS = 20
_TOKENS_PER_DOUBT = 22
"""Rules are short. A sentence loses a point for each so many tokens."""
_SHORT_HEADING = 50
"""A heading such as "My rules:" makes a rule of each item. A longer one only counts for them."""
_PERSONAL_CHARS, _PERSONAL_SENTENCES = 600, 2
"""A paste must not reach other projects, so only a short prompt makes a personal rule. One that
says "all projects" without "my" may have only so many sentences."""
_FIRST_PERSON = r"\b(?:my|mine|our|i|mis|m[ií]o|meinen|mes|моих)\b | 我 | 私"
_CUE_LETTERS = 4
_NO_CUE_ALONE = """
    a an the this that these those it its them there is are was has have had been i we you my our
    to of in on at for from by with about and or but so as if then also all any each new
    work server process code user test time lives goes go out
"""
"""The cues have these words, but none of them matches without a further word."""

_MARKERS = (wording.LASTING, wording.ALWAYS, wording.REBUKE, wording.PREFERENCE)
"""Each of these makes a rule by itself."""
_INSTRUCTIONS = ((wording.PROHIBITION, 3), (wording.MANNER, 2), (wording.OBLIGATION, 2))
"""Only the first of these that matches counts."""
_EVIDENCE = (
    (wording.RECURRING, 3),
    (wording.CONTRAST, 3),
    (wording.NAMES_A_PRACTICE, 3),
    (wording.WORK, 2),
    (wording.GENERIC_BAN, 1),
    (wording.UNIVERSAL, 1),
    (wording.EMPHASIS, 2),
    (wording.POINTING, -1),
    (wording.FOR_THE_MOMENT, -5),
)


class Kind(enum.IntEnum):
    RULE = 0
    WITHDRAWAL = 1
    """It ends the rules on its subject."""
    CHANGE = 2
    """It ends the rules that it contradicts, and is not a rule itself."""
    WITHDRAWAL_HERE = 3
    """Like a withdrawal, but a personal rule goes on in other projects."""


class Statement(NamedTuple):
    """A span of a text that makes or ends a rule."""

    start: int
    stop: int
    kind: Kind
    score: int
    everywhere: bool
    subject: Subject


def in_prompt(text: str, *, is_note: bool = False) -> list[Statement]:
    """Find the statements in the user's own words. A note is meant to last, and counts for more."""
    if not _may_have_cue(text):
        return []
    found: list[Statement] = []
    own = [each for each in typed.sentences(text) if estimate_tokens(each.words) <= _MAX_TOKENS]
    for index, sentence in enumerate(own):
        if _has(wording.APPLIES_EVERYWHERE, sentence.words):
            continue
        for following in own[index + 1 : index + 2]:
            if _has(wording.APPLIES_EVERYWHERE, following.words):
                sentence = sentence._replace(heading=following.words)
        is_announced = index > 0 and _has(wording.ANNOUNCES_RULE, own[index - 1].words)
        may_be_personal = len(text) <= _PERSONAL_CHARS and (
            len(own) <= _PERSONAL_SENTENCES
            or _has(_FIRST_PERSON, f"{sentence.heading} {sentence.words}")
            or not sentence.words.isascii()  # Chinese and Japanese leave the "my" out.
        )
        found += [
            each._replace(everywhere=each.everywhere and may_be_personal)
            for each in _statements(text, sentence, bonus=2 * (is_note or is_announced))
        ]
    surest = sorted(found, key=lambda each: -each.score)[:_MAX_STATEMENTS]
    return sorted(surest, key=lambda each: each.start)


def in_correction(text: str) -> list[Statement]:
    """Read each sentence of a correction as something that can end a rule, but not make one."""
    return [
        Statement(start, stop, _kind(words, Kind.CHANGE), CERTAIN, False, subject)
        for start, stop, words, *_ in typed.sentences(text)
        if (subject := subject_of(text[start:stop])).terms
    ][:_MAX_STATEMENTS]


def in_lines(text: str, *, added: bool) -> list[Statement]:
    """Read each line as a statement: one that the user has `added`, or one that was found."""
    return [
        Statement(
            *line.span(),
            Kind.RULE if added else _kind(line[0], Kind.RULE),
            EXPLICIT if added else CERTAIN,
            False,
            subject_of(line[0]),
        )
        for line in re.finditer(r"\S.*", text)
    ]


def _may_have_cue(text: str) -> bool:
    """Rule out plain English text at once. Compiling the patterns would slow a short command."""
    words = re.findall("[a-z]+", text.lower().replace("n't", " not"))
    is_plain = text.isascii() and ":\n" not in text.replace("\r", "")  # A heading is a cue too.
    return not is_plain or any(word[:_CUE_LETTERS] in _cue_beginnings() for word in words)


@functools.cache
def _cue_beginnings() -> set[str]:
    """Return the first letters of the words in the cues, one of which every statement needs."""
    cues = [*_MARKERS, *dict(_INSTRUCTIONS), wording.RECURRING, wording.EVERYWHERE]
    spelled = " ".join([*cues, endings.WITHDRAWAL, endings.CHANGE, "dont"])
    spelled = re.sub(r"\\\w|\(\?<?![^()]*\)", " ", spelled)  # Escapes, and what must not match.
    # Of a letter class, as in `us[ae]`, each of the first two spellings is needed.
    spellings = (re.sub(r"\[(\w)(\w)\w*\]", letter, spelled) for letter in (r"\1", r"\2"))
    words = set(re.findall("[a-z]{2,}", " ".join(spellings))) - set(_NO_CUE_ALONE.split())
    return {word[:_CUE_LETTERS] for word in words}


def _names_all_projects(text: str) -> bool:
    return _has(wording.EVERYWHERE, text) or _has(wording.APPLIES_EVERYWHERE, text)


def _kind(words: str, otherwise: Kind) -> Kind:
    return Kind.WITHDRAWAL if _has(endings.WITHDRAWAL, words) else otherwise


def _statements(text: str, sentence: typed.Sentence, bonus: int) -> Iterator[Statement]:
    start, stop, words, heading, follows = sentence
    if request := compiled(wording.POLITENESS).search(words):
        words = f"{words[: request.start()]}, {words[request.end() :].rstrip('?')}"
    words = compiled(wording.QUESTION_TAG).sub("", words)
    if _has(wording.QUESTION, words) and not _has(wording.REBUKE, words):
        return
    if _has(wording.DESCRIPTION, words):
        return
    everywhere = any(map(_names_all_projects, (heading, words))) and not (
        _has(wording.NOT_PERSONAL, words) or _specifies_app(words)
    )
    if withdrawal := compiled(endings.WITHDRAWAL).search(words):
        # "Forget the rule about npm, always use pnpm" goes on to make a rule.
        rest = re.split(r"[,;，；]\s*", words[withdrawal.end() :], maxsplit=1)[1:]
        words = "".join(rest)
        end = stop - len(words)
        if not _has(wording.FOR_THE_MOMENT, sentence.words):
            is_local = _has(endings.ONLY_HERE, sentence.words) and not everywhere
            kind = Kind.WITHDRAWAL_HERE if is_local else Kind.WITHDRAWAL
            subject = subject_of(text[start:end])
            yield Statement(start, end, kind, CERTAIN, everywhere, subject)
        start, follows = end, None
    score = _score(words, heading, everywhere=everywhere)
    score += bonus * (score >= POSSIBLE)
    if score < CERTAIN and _has(endings.CHANGE, words):
        yield Statement(start, stop, Kind.CHANGE, CERTAIN, False, subject_of(text[start:stop]))
    if score < POSSIBLE:
        return
    subject = subject_of(text[start:stop])
    # Only the rule's own sentence may reach other projects.
    needs_more = not subject.terms or (_has(wording.LEANS_BACK, words) and len(subject.terms) < 4)
    if needs_more and score < CERTAIN:
        return
    may_extend = needs_more and not everywhere
    if may_extend and follows is not None and estimate_tokens(text[follows:stop]) <= _MAX_TOKENS:
        start, subject = follows, subject_of(text[follows:stop])
    if subject.terms:
        yield Statement(start, stop, Kind.RULE, score, everywhere and score >= CERTAIN, subject)


def _score(words: str, heading: str, *, everywhere: bool) -> int:
    markers = sum(_has(marker, words) for marker in _MARKERS)
    markers += 0 < len(heading) <= _SHORT_HEADING
    markers += everywhere and _has(wording.OPENS_WITH_EVERYWHERE, words)
    instruction = next((weight for cue, weight in _INSTRUCTIONS if _has(cue, words)), 0)
    if not (markers or instruction):
        is_general = everywhere or heading or _has(wording.RECURRING, words)
        if not (is_general and _has(wording.IMPERATIVE, words)):
            return 0
        instruction = 1
    evidence = sum(weight for cue, weight in _EVIDENCE if _has(cue, words))
    evidence -= int(estimate_tokens(words) // _TOKENS_PER_DOUBT)
    if _has(wording.ABOUT_THE_APP, words):
        evidence -= 5 if _specifies_app(words) else 2
    if markers := markers + everywhere:
        return CERTAIN + 2 * markers + evidence
    return instruction + evidence + 3 * bool(heading)


def _specifies_app(words: str) -> bool:
    """Tell "always show the button" from "always label the buttons", which is a rule."""
    return _has(wording.ABOUT_THE_APP, words) and _has(wording.WHAT_THE_APP_DOES, words)


def _has(cue: str, words: str) -> bool:
    return compiled(cue).search(words) is not None
