"""Scores each typed sentence by how likely it is to be a rule that outlasts the current task."""

import enum
import functools
import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from dsh_honcho import estimate_tokens
from dsh_honcho_sdk._text.cues import compiled
from dsh_honcho_sdk._text.operations import is_one_off_order
from dsh_honcho_sdk._text.rules import classifier, typed
from dsh_honcho_sdk._text.rules.subjects import Subject, subject_of
from dsh_honcho_sdk._text.rules.wording import MARKERS, Cue, gives_instruction, states_convention
from dsh_honcho_sdk._text.rules.wording.traditional import simplified

CERTAIN = 6
"""A sentence with this score is a rule. One with less has to be said in several sessions."""
POSSIBLE = 2
EXPLICIT = 20
"""The score of a rule that the user has added by command."""

_MAX_TOKENS = 80
_MAX_STATEMENTS = _MAX_CLAUSES = 20
_TOKENS_PER_PENALTY = 22
"""Rules are short, so a sentence loses one point for every this many tokens."""
_SHORT_HEADING = 50
"""A heading up to this long ("My rules:") makes each item a rule.

A longer one adds to its score.
"""
_PERSONAL_CHARS, _PERSONAL_SENTENCES = 600, 2
"""Limits on a prompt that makes a rule for all projects, so that pasted text cannot make one.

The sentence limit applies only if the prompt says "all projects" without "my".
"""
_LOG_ODDS_OF_A_RULE, _LOG_ODDS_OF_NO_RULE = 2.5, -1
"""The classifier overrules the cues only when it is this sure. Few real sentences are rules."""
_LOG_ODDS_PER_BONUS = 0.5
_CLASSIFIED_SENTENCES = 8
"""In a longer prompt, a rule needs a cue, because specifications and pastes can read like rules."""
_FIRST_PERSON = r"\b(?:my|mine|our|i|mis|m[ií]o|meinen|mes|моих)\b | 我 | 私"
_CLAUSE = r"""
    [^\s,;，；] .*?
    (?: [,;，；] | $ | (?<![!-~])(?=\s) | (?=_(?:and|but|also)_(?:please_)?(?:do_?n|never|stop)) )
"""
"""Chinese is also typed with spaces in place of commas."""

_CONDUCT = (Cue.HABIT, Cue.COOPERATION, Cue.LASTING, Cue.REBUKE, Cue.PREFERENCE)
"""With one of these, a clause can be a rule although the rest of its sentence is not."""
_REPEATING = (Cue.LASTING, Cue.ALWAYS, Cue.RECURRING, Cue.EVERYWHERE)
"""With one of these, an order is meant for more than one occasion."""
_INSTRUCTIONS = ((Cue.PROHIBITION, 3), (Cue.MANNER, 2), (Cue.OBLIGATION, 2))
"""Only the first of these that matches counts."""
_LEAD_INS = ((Cue.ANNOUNCES_RULE, 4), (Cue.COMPLAINT, 2))
"""Bonuses for a cue in an instruction's sentence or the one before. Only the first match counts."""
_NOTE_BONUS = 2
_EVIDENCE = (
    (Cue.HABIT, 4),
    (Cue.RECURRING, 3),
    (Cue.CONTRAST, 3),
    (Cue.NAMES_A_PRACTICE, 3),
    (Cue.WORK, 2),
    (Cue.UNIVERSAL, 1),
    (Cue.EMPHASIS, 2),
    (Cue.POINTING, -1),
    (Cue.PROGRAM_BEHAVIOR, -4),
    (Cue.FOR_THE_MOMENT, -5),
)


class Kind(enum.IntEnum):
    RULE = 0
    WITHDRAWAL = 1
    """It ends the rules on its subject."""
    CHANGE = 2
    """It ends the rules that it contradicts, and is not a rule itself."""
    WITHDRAWAL_HERE = 3
    """Like a withdrawal, but a personal rule still applies in other projects."""


class Statement(NamedTuple):
    """A span of a text that makes or ends a rule."""

    start: int
    stop: int
    kind: Kind
    score: int
    everywhere: bool
    subject: Subject

    @property
    def is_certain_rule(self) -> bool:
        return self.kind == Kind.RULE and self.score >= CERTAIN


def in_prompt(text: str, *, is_note: bool = False) -> list[Statement]:
    """Find the statements in the user's own words. Those in a note get a bonus."""
    text = simplified(text)
    found: list[Statement] = []
    own = typed.sentences(text)
    for index, sentence in enumerate(own):
        if Cue.APPLIES_EVERYWHERE.is_in(sentence.words):
            continue
        for following in own[index + 1 : index + 2]:
            if Cue.APPLIES_EVERYWHERE.is_in(following.words):
                sentence = sentence._replace(heading=following.words)
        lead_in = " ".join(each.words for each in own[max(0, index - 1) : index + 1])
        bonus = 0 if Cue.ERRAND.is_in(sentence.words) else _weight(_LEAD_INS, lead_in)
        bonus = max(_NOTE_BONUS * is_note, bonus)
        may_be_personal = len(text) <= _PERSONAL_CHARS and bool(
            len(own) <= _PERSONAL_SENTENCES
            or compiled(_FIRST_PERSON).search(f"{sentence.heading} {sentence.words}")
            or not sentence.words.isascii()  # Chinese and Japanese leave the "my" out.
        )
        statements = _in_sentence(text, sentence, bonus)
        if any(each.is_certain_rule for each in statements):
            if not (bonus or sentence.heading):  # The classifier cannot see a sentence's context.
                statements = [_lowered_if_rejected(each, sentence) for each in statements]
        elif len(own) <= _CLASSIFIED_SENTENCES and _reads_as_rule(sentence.words, bonus):
            statements = [*_statements(text, sentence, bonus, min_score=CERTAIN)] or statements
        found += [s._replace(everywhere=s.everywhere and may_be_personal) for s in statements]
    surest = sorted(found, key=lambda each: -each.score)[:_MAX_STATEMENTS]
    return sorted(surest, key=lambda each: each.start)


def in_correction(text: str) -> list[Statement]:
    """Read each sentence of a correction as something that can end a rule, but not make one."""
    return [
        Statement(start, stop, _kind(words, Kind.CHANGE), CERTAIN, False, subject)
        for start, stop, words, *_ in typed.sentences(simplified(text))
        if (subject := subject_of(text[start:stop])).terms
    ][:_MAX_STATEMENTS]


def in_lines(text: str, *, added: bool) -> list[Statement]:
    """Read each line as a statement. `added` means that the user added it by command."""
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


def cue_score(words: str) -> int:
    """Score a sentence by its cues alone, without its context."""
    return _score(words, "", everywhere=False, bonus=0)


def _reads_as_rule(words: str, bonus: int) -> bool:
    log_odds = classifier.log_odds(words, cue_score(words)) + _LOG_ODDS_PER_BONUS * bonus
    if log_odds < _LOG_ODDS_OF_A_RULE:
        return False
    return not (Cue.FOR_THE_MOMENT.is_in(words) or is_one_off_order(words))


def _is_single_order(words: str) -> bool:
    """Tell whether a sentence is a plain order with words such as "no need to ask"."""
    if not (once := Cue.JUST_ONCE.search(words)):
        return False
    is_repeating = any(cue.is_in(words) for cue in _REPEATING)
    return not (is_repeating or gives_instruction(words[: once.start()]))


def _lowered_if_rejected(statement: Statement, sentence: typed.Sentence) -> Statement:
    """Lower a rule's score if the classifier rejects it, so that it counts only when repeated."""
    if not statement.is_certain_rule or statement.everywhere:
        return statement
    start = max(0, statement.start - sentence.start)
    words = sentence.words[start : statement.stop - sentence.start]
    if Cue.LASTING.is_in(words) or Cue.REBUKE.is_in(words):  # The user has insisted.
        return statement
    is_rejected = classifier.log_odds(words, cue_score(words)) < _LOG_ODDS_OF_NO_RULE
    return statement._replace(score=CERTAIN - 1) if is_rejected else statement


def _names_all_projects(text: str) -> bool:
    return Cue.EVERYWHERE.is_in(text) or Cue.APPLIES_EVERYWHERE.is_in(text)


def _kind(words: str, otherwise: Kind) -> Kind:
    return Kind.WITHDRAWAL if Cue.WITHDRAWAL.is_in(words) else otherwise


def _in_sentence(text: str, sentence: typed.Sentence, bonus: int) -> list[Statement]:
    """Read the sentence as a whole, unless some of its clauses make a better rule.

    A rule is often tacked on to a task: "fix the login button, and don't start the server".
    """
    whole = [*_statements(text, sentence, bonus)]
    best = max((each.score for each in whole), default=0)
    if any(each.everywhere or each.kind != Kind.RULE for each in whole):
        return whole
    parts = [
        each
        for clauses in _clauses_on_conduct(sentence)
        for each in _statements(text, clauses, bonus)
        if each.kind == Kind.RULE and each.score >= min(best + 1, CERTAIN)
    ]
    if parts and best >= CERTAIN:
        rest = _without_tasks(sentence, parts[0].start, parts[-1].stop)
        return whole if rest == sentence else [*_statements(text, rest, bonus)] or whole
    return parts or whole


def _without_tasks(sentence: typed.Sentence, start: int, stop: int) -> typed.Sentence:
    """Trim one-off tasks from both sides of a rule. Other trailing text is kept as its reason."""
    words, first, last = sentence.words, start - sentence.start, stop - sentence.start
    after = words[last:].lstrip(",;，； ")
    if _is_task(after) and Cue.ERRAND.is_in(after):
        sentence = sentence._replace(stop=stop, words=(words := words[:last]))
    if _is_task(words[:first]) and not Cue.LEANS_BACK.is_in(words[first:]):
        sentence = sentence._replace(start=start, words=words[first:], follows=None)
    return sentence


def _is_task(words: str) -> bool:
    is_specific = Cue.POINTING.is_in(words) or Cue.ABOUT_THE_APP.is_in(words)
    return is_specific and not cue_score(words)


def _clauses_on_conduct(sentence: typed.Sentence) -> Iterator[typed.Sentence]:
    """Yield each run of clauses that says how the agent should work and makes sense alone."""
    start, words = sentence.start, sentence.words
    clauses = [*compiled(_CLAUSE).finditer(words)]
    if len(clauses) < 2 or words.endswith("?"):
        return
    if Cue.DESCRIPTION.is_in(words) or Cue.FOR_THE_MOMENT.is_in(words) or _is_single_order(words):
        return
    has_convention = states_convention(words)

    def is_about_conduct(clause: re.Match[str]) -> bool:
        return (
            any(cue.is_in(clause[0]) for cue in _CONDUCT)
            or (has_convention and states_convention(clause[0]))
            or (Cue.PROHIBITION.is_in(clause[0]) and Cue.NAMES_A_PRACTICE.is_in(clause[0]))
        )

    for is_conduct, group in groupby(clauses[-_MAX_CLAUSES:], is_about_conduct):
        run = [*group]
        first, last = run[0].start(), run[-1].end()
        if is_conduct and not Cue.CONDITION.is_in(words[:first]):
            part = words[first:last].rstrip(",;，；")
            yield typed.Sentence(start + first, start + first + len(part), part, "", None)


def _statements(
    text: str, sentence: typed.Sentence, bonus: int, min_score: int = 0
) -> Iterator[Statement]:
    """Yield what a sentence states. A rule that it states scores `min_score` or more."""
    start, stop, words, heading, follows = sentence
    if estimate_tokens(words) > _MAX_TOKENS:
        return
    if request := Cue.POLITENESS.search(words):
        words = f"{words[: request.start()]}, {words[request.end() :].rstrip('?？')}"
    words = Cue.QUESTION_TAG.remove_from(words).rstrip()
    if Cue.QUESTION.is_in(words) and not Cue.REBUKE.is_in(words):
        return
    if Cue.DESCRIPTION.is_in(words) or _is_single_order(words):
        return
    everywhere = any(map(_names_all_projects, (heading, words))) and not (
        Cue.NOT_PERSONAL.is_in(words) or Cue.ERRAND.is_in(words) or _specifies_app(words)
    )
    if withdrawal := Cue.WITHDRAWAL.search(words):
        # "Forget the rule about npm, always use pnpm" goes on to make a rule.
        rest = re.split(r"[,;，；]\s*", words[withdrawal.end() :], maxsplit=1)[1:]
        words = "".join(rest)
        end = stop - len(words)
        if not Cue.FOR_THE_MOMENT.is_in(sentence.words):
            is_local = Cue.ONLY_HERE.is_in(sentence.words) and not everywhere
            kind = Kind.WITHDRAWAL_HERE if is_local else Kind.WITHDRAWAL
            subject = subject_of(text[start:end])
            yield Statement(start, end, kind, CERTAIN, everywhere, subject)
        start, follows, min_score = end, None, 0
    score = max(min_score, _score(words, heading, everywhere=everywhere, bonus=bonus))
    if score < CERTAIN and Cue.CHANGE.is_in(words):
        yield Statement(start, stop, Kind.CHANGE, CERTAIN, False, subject_of(text[start:stop]))
    if score < POSSIBLE:
        return
    subject = subject_of(text[start:stop])
    # Only the rule's own sentence may reach other projects.
    needs_more = not subject.terms or (Cue.LEANS_BACK.is_in(words) and len(subject.terms) < 4)
    if needs_more and score < CERTAIN:
        return
    may_extend = needs_more and not everywhere
    if may_extend and follows is not None and estimate_tokens(text[follows:stop]) <= _MAX_TOKENS:
        start, subject = follows, subject_of(text[follows:stop])
    if subject.terms:
        yield Statement(start, stop, Kind.RULE, score, everywhere and score >= CERTAIN, subject)


def _weight(cues: tuple[tuple[Cue, int], ...], words: str) -> int:
    return next((weight for cue, weight in cues if cue.is_in(words)), 0)


@functools.lru_cache(4)  # The classifier asks for the score of a sentence that was just scored.
def _score(words: str, heading: str, *, everywhere: bool, bonus: int) -> int:
    markers = sum(marker.is_in(words) for marker in MARKERS)
    markers += 0 < len(heading) <= _SHORT_HEADING
    markers += everywhere and Cue.OPENS_WITH_EVERYWHERE.is_in(words)
    instruction = _weight(_INSTRUCTIONS, words)
    if states_convention(words):
        instruction = CERTAIN
    if not (markers or instruction):
        if not Cue.IMPERATIVE.is_in(words):
            return 0
        is_general = any(cue.is_in(words) for cue in (Cue.RECURRING, Cue.HABIT, Cue.CONTRAST))
        if not (is_general or everywhere or heading or bonus > _NOTE_BONUS):
            return 0
        instruction = 1
    evidence = bonus + sum(weight for cue, weight in _EVIDENCE if cue.is_in(words))
    evidence -= int(estimate_tokens(words) // _TOKENS_PER_PENALTY)
    if Cue.ABOUT_THE_APP.is_in(words):
        evidence -= 5 if _specifies_app(words) else 2
    if markers := markers + everywhere:
        return CERTAIN + 2 * markers + evidence
    if Cue.FOR_THE_MOMENT.is_in(words):
        return 0
    return instruction + evidence + 3 * bool(heading)


def _specifies_app(words: str) -> bool:
    """Tell whether a sentence specifies the app's behavior.

    "Always show the button" does, while "always label the buttons" is a rule.
    """
    return Cue.ABOUT_THE_APP.is_in(words) and Cue.WHAT_THE_APP_DOES.is_in(words)
