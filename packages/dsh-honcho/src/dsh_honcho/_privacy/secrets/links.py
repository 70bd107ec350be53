"""The syntax around a named secret: what links the name to its value, and where the value ends."""

import re
from collections.abc import Iterator

from dsh_honcho._privacy.secrets.patterns import compiled, has
from dsh_honcho._privacy.secrets.words import Noun

# A link directly after a secret's name, in lower-case text: markup (group `pair`), an operator
# (`assign`), or something looser, such as "is" (`verb`), a table's bar or a space.
_DIRECT = r"""(?x)
    (?:[_-]?(?:\d{1,3}|base(?:64)?|b64|value|data|prod|production|dev|staging|test|live|old|new
        |confirm(?:ation)?)(?![\w-])|(?P<suffix>[_-][\w-]{1,40}+))?
    (?P<closer>[\\"'`*\]]{0,4}+)
    (?:(?P<pair>,?\s{1,40}\\?"?value\\?"?[ ]?[:=]|>(?=[^<\n]{1,512}+</))
      |(?:[ ]?:[ ]?&?[a-z][\w.|\[\] ]{0,24}?(?=[ ]=[ ]["'])|[ ]string(?=[ ]=))?[ \t]{0,32}+
        (?P<assign>:=|=>|\?=|=(?!=)|:(?!:)|[：＝])(?:\*\*(?=[ ]))?
      |(?:(?P<verb>(?:[ ](?:for|of|on|to|in)(?:[ ][\w.@'-]{1,32}+){1,5}?)?
            (?:(?:[ ](?:is|was|has[ ]been))?[ ](?:set|changed|reset)[ ]to|[ ](?:is|was)(?:[ ]now)?)
            :?[ ])
        |[ ](?:for|of)(?:[ ][\w.@-]{1,32}+){1,4}:|[ ]to[ ]|[ ]?===?|[ ]{1,48}[|│]
        |[,(](?=[ ]?["'])|[ \t]|(?<![ -~])))
    [ \t]{0,32}+"""
# A link within a sentence: a few words (group `gap`), then a colon or a word for "is" or "changed
# to".
_SENTENCE = r"""(?x)(?P<gap>(?:[^\n.,;:=!?(){}<>"`，。、；：！？]|\.(?=\w)){0,40}?
        (?:[ ]?[(（][^\n()]{1,24}[)）])?)
    (?P<verb>(?P<weak>[*"]{0,2}[ ]?[:：=]|[ ](?:is|to|on|er|je|en|em|a|in|op|na)[ ])
      |[ ](?:ist|lautet|war|auf|es|era|será|est|sera|è|é|för|är|jest|este|para|por|adalah|ialah
            |yaitu|menjadi|là|thành|это|будет|теперь|на|είναι|هي|هو|היא|है|[—–→-]|->):?[ ]
      |(?:是|[为為]|[改设設换換]成|は|を|คือ|เป็น|(?:[은는이가을를]|[ ]ist[ ]jetzt)(?=[ ]))[:：、]?)
    (?:[*]{2}(?=[ ]))?[ ]{0,4}+"""

# The value: a YAML block, a quoted string, or a bare run that ends at a space or punctuation.
# Triple quotes that are never closed end with their paragraph.
VALUE = r"""(?x)
    [|>][+-]?[ ]*\n(?P<indent>[ ]++)(?P<block>[^\n]++(?>(?:\n++(?P=indent)[^\n]++)*))
    |(?P<triple>\"{3}|'{3})(?P<long>(?>(?:(?!(?P=triple))[\s\S])+)(?=(?P=triple))
        |(?>(?:(?!(?P=triple)|\n\n)[\s\S])+))
    |(?:\n[ ]{0,32}+(?!["']?[\w.-]{1,64}+["']?(?:=[^=\s]|[ ]?[=:](?:[ ]|$))))?(?:
        [bru@]?(?P<quote>\\{0,3}["'`])(?P<quoted>(?>(?:''|(?!(?P=quote))(?:\\.|[^\n]))*))
        |(?:[“‘「『„]|«[ ]?|\*\*(?=\w))(?P<styled>[^\n“”’」』»*]++)(?<![ ])
        |«[ ](?P<spaced>[^\s»]++)
        |(?P<bare>(?>(?:
            (?!&[\w.-]{1,32}=|[;,][\w ]{1,32}[=:]|,["']|</|\\[nr"]|["'`](?!\w)|\)[.\[])
            [^\x00-\x20\x7f«»،؛।\u2000-\u200b\u2010-\u206f\u2500-\u257f\u3001-\u3004\u3008-\u3011，：；（）！？])+)))"""
# A word that stands alone, and not in a URL, a path or a call.
NEARBY_WORD = r"(?<![\w+/=@#$%!*.:\\&?-])[A-Za-z0-9][\w+/=@#$%!*.-]{7,}+(?!\()"


def find_links(lower: str, noun: Noun) -> Iterator[re.Match[str]]:
    """Yield each possible link, such as `=` or "is", after `noun`. A value starts at its end."""
    if link := compiled(_DIRECT).match(lower, noun.end):
        # The link may be empty, because Chinese can put the value directly after the name.
        if link[0] or has(r"\w", lower[noun.end : noun.end + 1]):
            yield link
        if link["assign"] or link["pair"]:
            return
    if link := compiled(_SENTENCE).match(lower, noun.end):
        # In English, a colon or a short word (group `weak`) is too common to count as a link,
        # unless it follows a remark in parentheses.
        bracketed = link["gap"].endswith(")") and link["gap"].startswith(" (")
        english = noun.english and not has(r"[^\x00-\u024f]", link["gap"])
        if bracketed or not (link["weak"] and english):
            yield link
