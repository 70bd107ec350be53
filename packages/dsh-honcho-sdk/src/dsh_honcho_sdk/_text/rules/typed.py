"""Finds the sentences that a user has typed, among pastes, logs, quotations and code."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from dsh_honcho_sdk._text.cues import compiled

_END_CHARS = 1500
"""Only so much is read at each end of a prompt. The middle of a longer one is pasted."""

_ENCLOSED = r"""(?sx)
    (```|~~~|\"\"\"|''') .*? (?:\1|\Z) | <([A-Za-z][\w-]{0,40})(?:\s[^<>]{0,200})?> .{0,4000}? </\2>
    | <!-- .{0,2000}? --> | /\*\s .{0,2000}? \*/
"""
_QUOTED = r"""
    "[^"]{1,600}" | “[^”]{1,600}” | 「[^」]{1,600}」 | 『[^』]{1,600}』 | «[^»]{1,600}»
    | „[^“]{1,600}“ | `[^`\n]{1,600}` | (?<![a-z])['‘][^\n]{1,300}?['’](?![a-z]) | https?://[!-~]+
"""
_MACHINE_LINE = r"""
    ^(?: \s{4} | \t | \s*(?: [>$%|+@{}<│┃╭╰⚠✓✗❌✅] (?<!@) | // | \#(?!\#*\s) | --\s | \[[^\]]*\]\s
      | \d{2,4}[-:/]\d\d[-:/]\d\d | at_\S+_\( | npm_(?:warn|err) | traceback | file_"
      | (?:\w*(?:error|exception|warning)|warn|info|debug|hint|fatal|help|usage|tip|警告|错误|提示)
        \s*[:：\[]
      | (?-i:INFO|WARN|WARNING|ERROR|DEBUG)\b ))
    | [{};]\s*$ | \s=\s | => | \w:\d+:\d+ | \S\s{4,}\S | \s(?://|\#)\s
"""
_DOCUMENT_LINE = r"""
    ^\s*(?: \#{1,6}\s | [-=]{3,}\s*$ | (?:[-*]\s|\d+\.\s)?\*\*[^*]+\*\*\s*(?:[:：-]|$)
      | \*\*[^*]+[:：]\*\* | you_are_an?\b | act_as_an?\b | 你是一[个名位]
      | (?:assistant|system|ai|agent|claude|chatgpt)\s*[:：] | dear_\w+ | (?:from|subject): )
    | \{\{ | \$ARGUMENTS
"""
_INTRODUCES_PASTE = r"""
    (?: \b(?: says? | said | wrote | reads | states | replied | answered | suggest(?:s|ed)
        | translate
          | summari[sz]e | proofread | rewrite | rephrase | pasted? | following | below
          | here(?:'?s|_is|_are) | (?:review|read|check|explain|at|of|got|get|add)_th(?:is|ese)
          | readme | docs? | output | logs? | errors? | warning | e-?mail | article | template
          | prompt | message | text | copy | comment | feedback | ticket | issue | example
        | guide )\b
      | 如下 | 以下 | 下面 | 翻译 | 总结 | 润色 | 报错 | 日志 | 文档 | 内容 | 提示词 | 文案
        | 写[着道] | 说 )
    [^:：.。\n]{0,60} (?: :(?=\s|$) | ： )
"""
_INTRODUCES_RULES = r"""
    \b(?: (?:my|our|ground|house|some|few|new|two|three)_(?:\w+_)?(?:rules?|preferences|conventions)
        | i(?:'?ve|_have)?_(?:already_)?(?:said|told) | from_now_on | going_forward | remember
        | all_(?:of_)?my_projects )\b
    | ^\W*rules?\W*$ | 我.{0,3}说 | 再说一[遍次] | 记住 | 以后 | 规矩 | 我的(?:要求|规则|习惯)
    | 约定 | 所有项目
"""
_BULLET = r"\s*(?:[-*•]\s+|\d{1,2}(?:[.)]\s+|[、）]|\.(?=[^\d\s])))?"
_SENTENCE = r"""
    \S.*? (?: [。！？]+ | (?<!e\.g)(?<!i\.e)(?<!etc)(?<!\bvs)[.!?]+(?=\s|$)
      | (?-i:(?<=[a-z]{3})\.(?=I\s|[A-Z][a-z]+\s)) | $ )
"""


class Sentence(NamedTuple):
    start: int
    stop: int
    words: str
    """The sentence, with what it quotes replaced by as many `x`."""
    heading: str
    """The line that introduces the list which holds the sentence, if there is one."""
    follows: int | None
    """Where the sentence before it starts, if that is on the same line."""


def sentences(text: str) -> Iterator[Sentence]:
    """Yield the sentences of `text` that are the user's own."""
    visible = re.sub(_ENCLOSED, lambda match: "\0" * len(match[0]), text)
    heading, in_paste, after_machine = "", False, False
    for line in re.finditer(r"[^\n\r\0]+|\0+", visible):
        start, stop = line.span()
        if line[0][0] == "\0":
            in_paste = False  # The paste was enclosed, and has ended.
            continue
        if not line[0].strip() or _END_CHARS < start < stop < len(text) - _END_CHARS:
            continue
        words = compiled(_QUOTED).sub(_masked, line[0][: 2 * _END_CHARS])
        if compiled(_DOCUMENT_LINE).search(words) or words.count('"') % 2:
            return
        is_machine = bool(compiled(_MACHINE_LINE).search(words))
        is_paragraph = visible[max(0, start - 2) : start] == "\n\n"
        if after_machine and is_paragraph and not text[stop:].strip():
            in_paste = False  # The last paragraph, after a log, is the user's.
        # What follows a line of a log without a gap is part of the log.
        after_machine = is_machine or (after_machine and not is_paragraph)
        if in_paste or after_machine:
            continue
        bullet = re.match(_BULLET, words)
        first = bullet.end() if bullet else 0
        heading = heading if words[:first].strip() else ""
        for intro in compiled(_INTRODUCES_PASTE).finditer(words):
            if not compiled(_INTRODUCES_RULES).search(words[: intro.end()]):
                words, in_paste = words[: intro.end()], True
                break
        previous = None
        for match in compiled(_SENTENCE).finditer(words.rstrip(), first):
            yield Sentence(start + match.start(), start + match.end(), match[0], heading, previous)
            previous = start + match.start()
        if words.rstrip().endswith((":", "：")) and compiled(_INTRODUCES_RULES).search(words):
            heading = words


def _masked(quotation: re.Match[str]) -> str:
    return "x" * len(quotation[0])
