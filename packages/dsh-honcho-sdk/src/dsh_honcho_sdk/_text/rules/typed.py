"""Finds the sentences that a user has typed, among pastes, logs, quotations and code."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from dsh_honcho_sdk._text.cues import compiled

_END_CHARS = 1500
"""The characters read at each end of a prompt. The middle of a longer one is taken as pasted."""

_MAX_TAGS = 200

_ENCLOSED = r"(?s)(```|~~~|\"{3}|'{3}).*?(?:\1|\Z)|<!--.*?(?:-->|\Z)|(?<!\S)/\*+\s.*?(?:\*/|\Z)"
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
    | [{}]\s*$ | [=()].*;\s*$ | ^\s*(?:\S+\s){1,2}=\s | => | \w:\d+:\d+ | \S\s{4,}\S | \s(?://|\#)\s
    | \.{16}
"""
_HEADING_LINE = r"""
    ^\s*(?: \#{1,6}\s | (?:[-*]\s|\d+\.\s)?\*\*[^*]+\*\*\s*(?:[:：-]|$) | \*\*[^*]+[:：]\*\* )
"""
_SIGN_OF_A_DOCUMENT = r"""
    \b(?: readme | contribut\w+ | licen[sc]e | install(?:ation|ing) | guide | handbook | policy
      | article | docs? | documentation | past(?:e|ed|ing) | copied | below | above | following
      | thoughts | opinion | (?:agents|claude)\.md )\b
    | \b(?:this|these|that)(?:_\w+){0,2}\W*(?:\n|\Z) | [?？]\s*+(?:\Z|\#)
    | (?:^|\n)\#_(?!(?:task|goal|context|request|bug|problem|todo)|任务|目标|背景|需求)
    | 这[个份篇段些] | 以[上下] | [上下]面 | 文档 | 指南
"""
"""Without any of these, a prompt's headings may well be the user's own."""
_DOCUMENT_LINE = r"""
    ^\s*(?: [-=]{3,}\s*$ | you_are_an?\b | act_as_an?\b | 你是一[个名位]
      | (?:assistant|system|ai|agent|claude|chatgpt)\s*[:：] | dear_\w+ | estimad[oa]s?_
      | (?:from|subject): )
    | \{\{ | \$ARGUMENTS
    | (?:^|[\s:：])["“「]\S  # A quotation that goes on in later lines.
"""
_INTRODUCES_PASTE = r"""
    (?: \b(?: says? | said | wrote | reads | states | replied | answered | suggest(?:s|ed)
        | translate
          | summari[sz]e | proofread | rewrite | rephrase | pasted? | sent_(?:me|us|this)
          | following | below
          | here(?:'?s|_is|_are) | (?:review|read|check|explain|at|of|got|get|add)_th(?:is|ese)
          | readme | docs? | output | logs? | errors? | warning | e-?mail | article | template
          | prompt | message | text | copy | comment | feedback | ticket | issue | example
        | guide | dice | dijo | traduce | siguiente | correo | mensaje | texto )\b
      | 次の | 下記 | エラー
      | 如下 | 以下 | 下面 | 翻译 | 总结 | 润色 | 报错 | 日志 | 文档 | 内容 | 提示词 | 文案
        | 写[着道] | 说 | (?:群里|[他她]们?|同事|客户|老板|别人|转)发[的来] )
    [^:：.。\n]{0,60} (?: :(?=\s|$) | ： )
"""
_INTRODUCES_RULES = r"""
    \b(?: (?:my|our|ground|house|some|few|new|two|three)_(?:\w+_)?(?:rules?|preferences|conventions)
        | i(?:'?ve|_have)?_(?:already_)?(?:said|told) | from_now_on | going_forward | remember
        | all_(?:of_)?my_projects )\b
    | ^\W*rules?\W*$ | 我.{0,3}说 | 再说一[遍次] | 记住 | 以后 | 规矩 | 我的(?:要求|规则|习惯)
    | 约定 | 所有项目 | \b(?:mis_reglas|recuerda|a_partir_de_ahora|te_dije)\b | 今後 | ルール
    | here'?s_the_(?:thing|deal)
"""
_INTRODUCES_ORDERS = r"""
    ^(?!.*(?: \b(?:says?|said|wrote|from|their|his|her|readme|docs?|file|translate|review)\b
      | \.md\b | 说 | 文档 | 翻译 | 他 ))
    .*(?: \b(?:do|follow|obey|keep|note)_(?:the_(?:following|rules)|these)\b
      | \bmy_(?:\w+_)?(?:guidelines|constraints|instructions|requirements)\b | 遵[守循] | 注意 )
"""
_NAMES_A_LINK = r"(?:\b(?:links?|urls?|enlace)|链接|网址|地址|リンク)(?:如下)?\s*[:：]$"
_LINK = r"(?:[@<]?https?://|@)[!-~]+"
_ABOUT_A_TEXT = r"""
    \b(?:summari[sz]e|translate|proofread|tl;?dr|thoughts_on|what_do_you_(?:think|make)_(?:of
      |about))
      _(?:this|these|that|the_(?:above|following))\b
    | \b(?:this|that|the_above|the_following)_(?:e-?mail|article|blog|post|guide|tutorial|advice
      |newsletter|excerpt|thread|memo)\b(?!_(?:field|input|page|form|template|component|request))
    | \b(?:found|read|saw|copied|pasted|got)_(?:this|these|that)_(?:\w+_)?(?:online|from|on_(?:an?
      |their
      |reddit|github|stack)|in_(?:an?|their))\b | \b(?:sent|forwarded|gave)_me_th(?:is|ese)\b
    | \b(?:copied|pasted)_from\b | \bwhat_does_th(?:is|at)_(?:page|site|text|doc\w*|readme)\b
    | \bgood_advice\b | \b(?:the_)?text_(?:above|below)\b
    | \bthanks?(?:_you)?_for_(?:your_interest|contributing|reading)\b | \ball_rights_reserved\b
    | ^(?:subscribe_to_our|share_this|sign_up_for_our|table_of_contents|contributing$
      |getting_started$)
    | ^(?:(?:best|kind|warm)_regards|regards|sincerely|best,|cheers,|saludos|atentamente)[,.]?$
    | ^(?:hi|hello|hey|hola)_(?:team|all|everyone|folks|equipo|a_todos)\b | ^(?:大家好|各位)
    | (?:这|這)[篇封](?:文章|邮件|博客|教程|帖子) | (?:网上|博客上?)(?:看到|找到)
    | (?:翻译|总结|润色)一?下?(?:这|上面)
    | \b(?:resume|traduce)_(?:esto|este|esta)\b | \beste_(?:art[ií]culo|correo|blog)\b
    | この(?:記事|メール|ブログ|文章) | (?:要約|翻訳)して | お世話になっております
"""
"""Matches a sentence that refers to someone else's text, or is typical of a letter or web page."""
_ASKS_ABOUT_IT = r"""
    \n\s*\n(?-i:[a-z])[^\n]{0,80}\b(?:this|these|that|those|above|thoughts
      |agree)\b[^\n]{0,40}\?\s*\Z
"""
"""A closing question in lower case.

After capitalized sentences, it suggests that they are pasted.
"""
_POINTS_AT_IT = r"^(?-i:[a-z])[^.]{0,60}\b(?:this|these|that|above)\b[^.]{0,40}$"
"""A request in lower case, such as "add this to the guide", on a line of its own."""
_WRITER = r"\b(?:i|me|let'?s)\b"
_FORMAL_SENTENCES = 3
_OWN_VOICE = r"\b(?:from_now_on|going_forward|i_told_you)\b | (?:^|[，。])(?:以后|记住|我说过)"
_INLINE_ERROR = r"\b(?:error|warning|exception):_[^.]+(?=\._(?:anyway|also|and|from_now_on)\b)"
_BULLET = r"\s*(?:[-*•]\s+|\d{1,2}(?:[.)]\s+|[、）]|\.(?=[^\d\s])))?"
_SENTENCE = r"""
    \S.*? (?: [。！？]+ | (?<!e\.g)(?<!i\.e)(?<!etc)(?<!\bvs)[.!?]+(?=\s|$)
      | [,;](?=_(?:(?:and|but|also)_(?:in|for)_all_(?:of_)?my_\w+,?_\w|(?:and_)?(?:btw|by_the_way)
        |por_cierto))
      | [，；](?=对了[^，,]|(?:另外|还有|顺便)[^，]{0,4}所有的?项目)
      | (?-i:(?<=[a-z]{3})\.(?=I\s|[A-Z][a-z]+\s)) | $ )
"""


class Sentence(NamedTuple):
    start: int
    stop: int
    words: str
    """The sentence, with each quoted character replaced by `x`."""
    heading: str
    """The line that introduces the list which holds the sentence, if there is one."""
    follows: int | None
    """Where the sentence before it starts, if that is on the same line."""


def sentences(text: str, *, lenient: bool = False) -> list[Sentence]:
    """List the sentences of `text` that are the user's own.

    An unmarked paste has no clear start or end, so a prompt that has one gives no sentences.
    With `lenient`, weak signs of a paste do not count. That suits a sentence which a model has
    already judged to be the user's.
    """
    found = [*_unquoted_sentences(text, lenient)]
    if len(found) < 2:
        return found
    marks_its_paste = (":", "：")
    is_formal = sum(each.words[0].isupper() for each in found) >= _FORMAL_SENTENCES
    has_paste = (is_formal and compiled(_ASKS_ABOUT_IT).search(text[-_END_CHARS:])) or any(
        compiled(_ABOUT_A_TEXT).search(each.words)
        for each in found
        if not each.words.endswith(marks_its_paste)
    )
    return [] if has_paste or _has_two_voices(found) else found


def _has_two_voices(found: list[Sentence]) -> bool:
    """Tell whether formal, impersonal prose is next to a casual request that refers to it."""
    prose = [each.words for each in found if each.words[0].isupper() and each.words[-1] == "."]
    return (
        len(prose) >= _FORMAL_SENTENCES
        and not any(map(compiled(_WRITER).search, prose))
        and any(
            each.follows is None and compiled(_POINTS_AT_IT).search(each.words)
            for each in (found[0], found[-1])
        )
    )


def _unquoted_sentences(text: str, lenient: bool) -> Iterator[Sentence]:
    heading = ""
    for start, words in _typed_lines(text, lenient):
        bullet = re.match(_BULLET, words)
        first = bullet.end() if bullet else 0
        heading = heading if words[:first].strip() else ""
        previous = None
        for match in compiled(_SENTENCE).finditer(words, first):
            yield Sentence(start + match.start(), start + match.end(), match[0], heading, previous)
            previous = start + match.start()
        if words.endswith((":", "：")) and compiled(_INTRODUCES_RULES).search(words):
            heading = words


def _typed_lines(text: str, lenient: bool) -> Iterator[tuple[int, str]]:
    """Yield the start of each line that is not pasted, and its words without its quotations."""
    visible, end = _without_enclosed(text), len(text.rstrip())
    in_paste = in_log = is_prose = False
    has_own_headings = lenient and not compiled(_SIGN_OF_A_DOCUMENT).search(visible)
    last_paragraph = visible.rfind("\n\n", 0, end) + 2 if lenient else end
    for line in re.finditer(r"[^\n\r\0]+|\0+", visible):
        start, stop = line.span()
        if line[0][0] == "\0":
            in_paste, in_log = is_prose, False  # An enclosed paste has ended.
            continue
        if not line[0].strip() or _END_CHARS < start < stop < end - _END_CHARS:
            continue
        words = compiled(_QUOTED).sub(_masked, line[0][: 2 * _END_CHARS].rstrip())
        is_machine = compiled(_MACHINE_LINE).search(words)
        is_heading = not has_own_headings and compiled(_HEADING_LINE).search(words)
        if (is_heading or compiled(_DOCUMENT_LINE).search(words)) and not (lenient and is_machine):
            return
        if is_machine:
            in_log = True
            continue
        is_paragraph = visible[max(0, start - 4) : start].replace("\r", "").endswith("\n\n")
        is_last = stop >= end or start == last_paragraph
        if in_log and is_last and (is_paragraph or compiled(_OWN_VOICE).search(words)):
            in_paste, in_log = is_prose, False  # The last line, after a log, is the user's.
        in_log = in_log and not is_paragraph
        is_prose |= in_paste and not in_log  # Nothing shows where pasted prose ends.
        if in_paste or in_log:
            continue
        words = compiled(_INLINE_ERROR).sub(_masked, words)
        for intro in compiled(_INTRODUCES_PASTE).finditer(words):
            after = visible[start + intro.end() :][:_END_CHARS]
            if _introduces_paste(words[: intro.end()], after, lenient):
                words, in_paste = words[: intro.end()], True
                break
        yield start, words


def _introduces_paste(intro: str, after: str, lenient: bool) -> bool:
    """Tell whether a colon leads to a paste, and not to the user's own rules or to a mere link."""
    if compiled(_INTRODUCES_RULES).search(intro):
        return False
    if compiled(_NAMES_A_LINK).search(intro) and re.match(rf"\s*{_LINK}", after):
        return False
    is_only_a_link = re.match(rf" *{_LINK} *\r?\n", after)
    return not (lenient and (is_only_a_link or compiled(_INTRODUCES_ORDERS).search(intro)))


def _without_enclosed(text: str) -> str:
    """Replace each character of code fences, block comments and markup elements with a NUL."""
    tags = sorted(set(re.findall(r"</([A-Za-z][\w-]{0,40})>", text)))[:_MAX_TAGS]
    elements = rf"|<({'|'.join(tags)})(?=[\s>]).*?(?:</\2>|\Z)" if tags else ""
    return re.sub(_ENCLOSED + elements, lambda match: "\0" * len(match[0]), text)


def _masked(quotation: re.Match[str]) -> str:
    return "x" * len(quotation[0])
