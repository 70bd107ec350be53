"""The cues: kinds of wording that suggest that a sentence is a standing rule, or that it is not.

Each language's module has a pattern, read by `cues.compiled`, under the name of each cue that it
knows. A pattern is compiled only when a sentence looks like its language, since compiling them all
would slow a short command.
"""

import enum
import functools
import re
from types import ModuleType

from dsh_honcho_sdk._text.cues import compiled
from dsh_honcho_sdk._text.rules.wording import chinese, english, japanese, others, spanish

LANGUAGES = (english, chinese, spanish, japanese, others)


class Cue(enum.Enum):
    LASTING = enum.auto()
    """The sentence says that it applies in future: "from now on"."""
    ALWAYS = enum.auto()
    """An order without exceptions: "never force-push"."""
    REBUKE = enum.auto()
    """The user has had to say it before: "stop adding comments"."""
    PREFERENCE = enum.auto()
    """What the user or the project uses or likes: "we use Poetry"."""
    COOPERATION = enum.auto()
    """Who does what, when to ask, and how to reply: "I run the tests myself"."""

    PROHIBITION = enum.auto()
    MANNER = enum.auto()
    """An order that says how, not what: "use", "keep", "follow"."""
    OBLIGATION = enum.auto()
    IMPERATIVE = enum.auto()
    """Any other order. It counts only if something else makes it general."""

    HABIT = enum.auto()
    """It governs a chore that comes with every task. "Commit" is one order, but "don't commit",
    "lint before you commit" and "commits should be small" are about all commits."""
    GENERIC = enum.auto()
    """A noun phrase that names a whole kind of thing, in a clause that says how such things are
    done: "hooks go in src/hooks", "no barrel files". "The hook" would be one thing."""
    CRAFT = enum.auto()
    """A code base term, such as "hooks". In a `GENERIC` phrase, it signals a convention."""
    RECURRING = enum.auto()
    CONTRAST = enum.auto()
    """One way is chosen over another: "use A, not B"."""
    NAMES_A_PRACTICE = enum.auto()
    WORK = enum.auto()
    """A word for the agent's work, as opposed to the product that it works on."""
    UNIVERSAL = enum.auto()
    EMPHASIS = enum.auto()

    ABOUT_THE_APP = enum.auto()
    WHAT_THE_APP_DOES = enum.auto()
    PROGRAM_BEHAVIOR = enum.auto()
    """The order is addressed to the program: "always return 404"."""
    POINTING = enum.auto()
    """It refers to the task at hand: "this", "above"."""
    ERRAND = enum.auto()
    """An order that is carried out once: "check the logs"."""
    JUST_ONCE = enum.auto()
    """Words that sound like a rule, but come with a single order: "push it, no need to ask"."""
    FOR_THE_MOMENT = enum.auto()
    DESCRIPTION = enum.auto()
    """It reports or supposes something, and orders nothing."""
    QUESTION = enum.auto()
    POLITENESS = enum.auto()
    """The start of a request that is a question in form only: "can you stop"."""
    QUESTION_TAG = enum.auto()
    """The end of such a request: ", okay?"."""

    CONDITION = enum.auto()
    """A clause that limits the clauses after it."""
    NARROWS = enum.auto()
    """A clause that limits the clauses before it: "but only locally"."""
    ANNOUNCES_RULE = enum.auto()
    """It shows that a nearby instruction is meant to last: "you did it again"."""
    COMPLAINT = enum.auto()
    """It blames the agent for one act: "you edited the lock file"."""
    LEANS_BACK = enum.auto()
    """The sentence makes sense only with the one before it: "never do that"."""

    EVERYWHERE = enum.auto()
    OPENS_WITH_EVERYWHERE = enum.auto()
    APPLIES_EVERYWHERE = enum.auto()
    """A sentence that extends the previous rule to all projects."""
    NOT_PERSONAL = enum.auto()
    """A denial: "not in all my projects"."""

    WITHDRAWAL = enum.auto()
    CHANGE = enum.auto()
    ONLY_HERE = enum.auto()
    """A withdrawal with these words leaves a personal rule standing in other projects."""

    def patterns(self, text: str) -> list[re.Pattern[str]]:
        """Return this cue's pattern in each language that `text` may be in."""
        return _patterns(self.name, _languages_of(text))

    def search(self, text: str) -> re.Match[str] | None:
        for pattern in self.patterns(text):
            if match := pattern.search(text):
                return match
        return None

    def is_in(self, text: str) -> bool:
        return self.search(text) is not None

    def remove_from(self, text: str) -> str:
        for pattern in self.patterns(text):
            text = pattern.sub(" ", text)
        return text


MARKERS = (Cue.LASTING, Cue.ALWAYS, Cue.REBUKE, Cue.PREFERENCE, Cue.COOPERATION)
"""Each of these makes a rule by itself."""
_INSTRUCTIONS = (*MARKERS, Cue.PROHIBITION, Cue.MANNER, Cue.OBLIGATION)


def gives_instruction(text: str) -> bool:
    """Tell whether `text` says how things should be done, as opposed to what to do next."""
    return any(cue.is_in(text) for cue in _INSTRUCTIONS)


def states_convention(text: str) -> bool:
    """Tell whether `text` says how some kind of thing is done throughout a code base."""
    return any(
        Cue.CRAFT.is_in(phrase[0])
        for pattern in Cue.GENERIC.patterns(text)
        for phrase in pattern.finditer(text)
    )


@functools.cache
def _patterns(cue: str, languages: tuple[ModuleType, ...]) -> list[re.Pattern[str]]:
    return [compiled(getattr(each, cue)) for each in languages if hasattr(each, cue)]


@functools.lru_cache(4)  # Every cue asks about the same sentence in turn.
def _languages_of(text: str) -> tuple[ModuleType, ...]:
    return tuple(language for language in LANGUAGES if compiled(language.SIGNS).search(text))
