"""Finds the secrets that are named: `DB_PASSWORD=...`, `--token ...` or "the password is ..."."""

import re
from collections.abc import Iterator
from string import ascii_letters, digits

from dsh_honcho._privacy.secrets import values
from dsh_honcho._privacy.secrets.links import NEARBY_WORD, VALUE, find_links
from dsh_honcho._privacy.secrets.patterns import (
    LONGEST_NON_SECRET,
    LOOKAHEAD,
    REDACTED,
    Span,
    compiled,
    has,
    matches,
)
from dsh_honcho._privacy.secrets.values import (
    NOUN_IN_CODE,
    looks_generated,
    looks_random,
    looks_secret,
)
from dsh_honcho._privacy.secrets.words import Noun, find_nouns

_NAME_CHARACTERS = ascii_letters + digits + "_-"
_NEARBY_CHARS = 80
_PROSE = r"""(?x)(?:an?|the|to|of|in|on|is|are|be|or|and|if|for|with|from|as|not|use|see|ask|your
    |when|must|should|flag|option|argument|instead|requires)"""

# The words around a noun that settle whether it names a secret.
_SECRET_KEY = r"""(?x)(?:api|access|secret|private|account|signing|encryption|master|license|auth
    |app|client|admin|subscription|service|role|ssh|deploy|shared)[_. -]?$"""
_PUBLIC_NAME = r"""(?x)(?<![a-z])(?:(?:by|com|sur|last_)pass
    |(?:public|pub|cache|sort|primary|foreign|partition|object|idempotency)[_-]?key
    |(?:publickey|max|min|num|page|next|pad|eos|bos|unk|sep|cls|mask)[_-]?token)$"""
_PUBLIC_SUFFIX = r"(?:id|hash|sha\d*|digest|fingerprint|name|env|file|path|ur[il]|type|ref|arn)s?$"
_VALUE_BEFORE_NAME = r"""(?x)(?<![!-~])["'`]?([\w@#$%!*+-]++)["'`]?[ ](?:is|as|ist|als|est|es|é)
    [ ](?:the|my|our|das|mein|le|mon|la|mi|a)[ ](?:\w+[ ])?\Z"""
_SAMPLE = r"(?i)(?:[a-z]+[_-])*(?:test|mock|fake|dummy|example|sample)(?:[_-][a-z]+)*"
_NAMES_SOMETHING_ELSE = r"""(?x)(?<![a-z])(?:ids?|hash|sha\d*|digest|commit|nonce|etag|public
    |fingerprint|ssh-\w+)(?![a-z])|[a-z]id\W*$"""


def named_secrets(text: str, lower: str) -> Iterator[Span]:
    """Yield the values that follow a word for a secret. `lower` is `text` in lower case."""
    last, allowance = (0, 0), 4 * len(text) + LOOKAHEAD
    for noun in find_nouns(lower):
        if last[0] <= noun.start < last[1]:
            continue
        span = None
        for link in find_links(lower, noun):
            name, start = _Name(noun, link, text), link.end()
            if name.hinted and not name.flag and compiled(r"[a-z]+[.,]?\s").match(lower, start):
                continue  # Prose, which is by far the commonest case.
            # To keep time linear, only a secret is read to its end, and the scan resumes after it.
            limit = start + 2 * LONGEST_NON_SECRET
            if not (value := compiled(VALUE).match(text, start, limit)):
                continue
            # Unquoted values can hold further names, so the same text could be scanned many times.
            # Once the scan budget is spent, such values are treated as secrets without a check.
            nested = value.lastgroup == "bare"
            allowance -= len(value[0]) if nested else 0
            costly = nested and allowance < 0
            span = value.span("bare") if costly else _secret_span(name, value)
            if span:
                if span[1] > limit - LONGEST_NON_SECRET:
                    value = compiled(VALUE).match(text, start) or value
                    span = value.span(value.lastgroup or 0)
                break
        yield from _preceding_password(text, noun)
        if span := span or _nearby_secret(text, lower, noun):
            yield span
            last = span


def _preceding_password(text: str, noun: Noun) -> Iterator[Span]:
    """Yield the value in "... is the password"."""
    start = max(0, noun.start - _NEARBY_CHARS)
    if noun.kind == "password" and has(r"\d", text[start : noun.start]):
        told = compiled(_VALUE_BEFORE_NAME).search(text, start, noun.start)
        last = compiled(r"[ ]?(?:[.,;!。，]|for |$)").match(text, noun.end)
        if told and last and looks_secret(told[1], 8) and not values.is_reference(told[1]):
            yield told.span(1)


def _nearby_secret(text: str, lower: str, noun: Noun) -> Span | None:
    """Find a clearly random value shortly after `noun`, even if no link joins the two."""
    limit = noun.end + LONGEST_NON_SECRET
    if noun.word in ("pass", "auth") or not has(r"\d", text[noun.end : limit]):
        return None
    before = lower[max(0, noun.start - 16) : noun.start]
    if has(_PUBLIC_NAME, before.replace(" ", "_") + noun.word):
        return None
    chosen = noun.kind == "password" or noun.word.startswith(("creden", "zugangsd", "identif"))
    shortest = 10 if chosen else 24 if noun.kind == "key" and not has(_SECRET_KEY, before) else 16
    for word in compiled(NEARBY_WORD).finditer(text, noun.end, limit):
        gap, found = lower[noun.end : word.start()], word[0].rstrip(".")
        distance = len(" ".join(gap.split()))  # The padding of a table does not count.
        if distance > _NEARBY_CHARS or has(_NAMES_SOMETHING_ELSE, gap):
            break
        if values.is_reference(found) or values.is_placeholder(found) or has(r"=[^=]", found):
            continue
        if values.mixes_cases_and_digits(found):
            decorated = chosen and "\n" not in gap and has(r"[!#$%*]|@[^.]*$", found)
            if decorated or looks_generated(found, shortest):
                whole = compiled(NEARBY_WORD).match(text, word.start()) or word
                return word.start(), word.start() + len(whole[0].rstrip("."))
    return None


class _Name:
    """What stands before a value, such as `DB_PASSWORD=`, `--token ` or `password is `."""

    def __init__(self, noun: Noun, link: re.Match[str], text: str) -> None:
        self.noun, self.end = noun, link.end()
        parts = link.groupdict("")
        self.suffix, self.closer = parts.get("suffix", ""), parts.get("closer", "")
        self.operator, self.verb = parts.get("assign", ""), parts.get("verb", "")
        self.distant = bool(parts.get("gap"))
        self.hinted = not (self.operator or parts.get("pair"))  # Linked by words or a space.
        self.before = text[max(0, noun.start - 64) : noun.start]
        self.prefix = self.before[len(self.before.rstrip(_NAME_CHARACTERS)) :]
        self.written = self.prefix + text[noun.start : noun.end]
        self.flag = self.prefix.startswith("--") and not self.closer
        self.tight = self.operator == "=" and link[0].endswith("=")  # No space follows the `=`.
        # People choose passwords, so unlike a token one may be short, a word or a phrase.
        self.password = noun.kind == "password"

    @property
    def public(self) -> bool:
        """Whether the name only resembles a secret's, like `cache_key` or "pass" as a verb."""
        written = self.written.lower()
        verb = written == "pass" and self.hinted and "user" not in self.before[-24:]
        return verb or has(_PUBLIC_NAME, written) or has(_PUBLIC_SUFFIX, self.suffix)

    @property
    def vague(self) -> bool:
        """Whether such a name's value is usually not a secret, as with `key` and `token_limit`."""
        if self.noun.word.startswith("auth"):
            return bool(self.suffix) or self.prefix != "_"
        qualified = has(_SECRET_KEY, self.before[-16:].lower())
        return bool(self.suffix) or (self.noun.kind == "key" and not qualified)


def _secret_span(name: _Name, value: re.Match[str]) -> Span | None:
    """Return the value's span if it is a secret. A vaguer name needs a more random value."""
    text, form = value.string, value.lastgroup or 0
    start, end = value.span(form)
    bare = form == "bare"
    if bare and not text.endswith(REDACTED, start, end):
        run = value[form][: values.length_before_prose(value[form], name.hinted)]
        end = start + len(run.rstrip(".,;:)]}"))
    found = text[start:end]
    if name.public or _is_no_value(name, value, found):
        return None

    if name.vague:
        secret = bool(name.verb or name.flag or not name.hinted) and _is_random_enough(name, found)
    elif name.hinted and not (name.password or name.flag):
        looks = looks_secret if name.verb else looks_random
        secret = found.isascii() and looks(found, 10) and not matches(r"\w+[_.]\D*", found)
        secret = secret or looks_generated(found, 16)
    elif name.hinted and not (name.flag or name.verb) and _continues_name(found):
        secret = False
    elif looks_secret(found, 6):
        secret = True
    elif name.hinted and not name.flag:
        told = name.verb or name.written == "PASSWORD"
        identifier = value["quote"] == "`" and matches(r"[a-z]+(?:_[a-z]+)+", found)
        quoted = not (bare or name.noun.ambiguous or identifier)
        fewest_digits = 4 if told and not name.distant else 6
        secret = (told and quoted) or (found.isdigit() and len(found) >= fewest_digits)
    elif name.written == "pass" and not name.tight and (not name.closer or found.isdigit()):
        secret = False  # "Second pass: types"
    elif not name.password and matches(r"[\d.,_]{1,11}[kKM]?|.{1,3}", found):
        secret = False
    elif bare and name.noun.ambiguous and not name.tight:
        secret = matches(r"\d{4,}", found)
    elif bare and (name.operator or name.flag):
        return _plain_word_span(name, text, start, end)
    else:
        sentence = form in ("quoted", "styled") and has(r"(?i)^(?!bearer |basic ).* ", found)
        phrase_allowed = name.password and not name.noun.ambiguous
        secret = phrase_allowed or name.written.endswith("SECRET") or not sentence
    return (start, end) if secret else None


def _is_random_enough(name: _Name, found: str) -> bool:
    """Tell whether a vague name's value is random. Flags and upper-case names need less proof."""
    if name.flag or (name.written.isupper() and not name.hinted):
        return looks_random(found, 8) or looks_generated(found, 20)
    is_key = name.noun.kind == "key" and not name.noun.word.startswith("auth")
    if is_key and matches("[0-9a-f-]+", found):
        return False  # A digest or a UUID.
    generated = values.mixes_cases_and_digits(found) and looks_generated(found, 12)
    return looks_random(found, 12 if generated and not name.suffix else 20)


def _continues_name(found: str) -> bool:
    """Whether `found` is more of the name and not a value, as in "κωδικός πρόσβασης=..."."""
    return has(r"^\D+=", found) or values.is_unspaced(found[:1])


def _is_no_value(name: _Name, value: re.Match[str], found: str) -> bool:
    """Whether what follows a name is code, a placeholder or prose, whatever the name is."""
    text, start = value.string, value.start(value.lastgroup or 0)
    if values.is_placeholder(found) or values.is_reference(found):
        return True
    if values.is_message(found, password=name.password) and not (name.tight and found.isascii()):
        return True
    variable = not name.tight and matches("[A-Z]+(?:_[A-Z]+)+", found)
    if not name.password and (variable or matches(_SAMPLE, found)):
        return True
    if value.lastgroup != "bare":
        # In `print("Token: " + token)` the quote after the name ends a string; it starts no value.
        in_string = name.before.rpartition("\n")[2].count(value["quote"] or "\n") % 2
        label = in_string and not name.closer and has(r"^[ ,)+;.]", found)
        label = label or (not name.password and found.lower() == name.noun.word)
        code = value["quote"] == "`" and found.endswith(")") and values.is_expression(found)
        return bool(label) or code or values.is_keyword(found, quoted=True)
    # An event or a command, such as 'password:reset'.
    topic = text.endswith(f"{name.written}:", 0, start) and name.before.endswith(("'", '"', "`"))
    return values.is_expression(found) or (topic and not looks_random(found, 6))


def _plain_word_span(name: _Name, text: str, start: int, end: int) -> Span | None:
    """Return the span of an unquoted plain word, unless it is a variable, a type or prose."""
    word, rest = text[start:end], text[end : end + LONGEST_NON_SECRET].partition("\n")[0]
    if values.is_keyword(word.lstrip("("), quoted=False) or "\n" in text[name.end : start]:
        return None
    if word.isdigit() or (name.tight and (name.flag or name.written.isupper())):
        return start, end
    if values.is_unspaced(word) and not name.tight:  # The value may include the rest of the line.
        line = (word + rest).partition("，")[0].partition("。")[0].rstrip()
        return (start, start + len(line if len(line) <= 32 else word)) if name.password else None
    if name.flag:  # What follows may be the next flag or a metavariable.
        return None if matches(r"[-(\[].*|[A-Z_]+", word) or matches(_PROSE, word) else (start, end)

    echo = not name.written.isupper() and word in (name.noun.word, name.written)
    syntax = name.written == "token" and not name.tight and (len(word) < 8 or word.istitle())
    if echo or syntax or "]" in name.closer or has(r"(?:self|this)\.\w*$", name.before):
        return None
    delimited = matches(r"[,)}].*|;", rest)
    if delimited or (name.operator == "=" and not name.tight):  # This may well be code.
        variable = matches(rf"[\w.]*(?:[._]\w*|(?i:{NOUN_IN_CODE}))|.{{1,3}}", word)
        if variable or (delimited and not name.password):
            return None
    ends_line = matches(r""" +#.*|\\n.*|[\s"'`]*""", rest)
    if name.tight or delimited or ends_line or matches(r"\w+(?:-\w+){2,}|[A-Za-z]{20,}", word):
        return start, end
    phrase = word + rest
    if name.password and name.noun.english and matches(r"[a-z]+(?: [a-z]+){2,7}", phrase):
        prose = any(matches(_PROSE, part) for part in phrase.split())
        return None if prose else (start, start + len(phrase))
    return None
