"""Tells what kind of prompt a text is, by its wording. English and Chinese are covered best.

The patterns are verbose and ignore case, and `_` in them stands for a space.
"""

import functools
import re

from dsh_honcho_sdk._text import analysis, vocabulary

_OPENING_CHARS = 300
_SHORT_CHARS = 240

_LAST_TIME = r"\b(?:last|previous)_(?:time|session|chat|conversation)\b | 上次 | 上回 | 前回"
_RESUMES = rf"""
    {_LAST_TIME}
    | \b(?: continue | resume | carry_on | pick(?:ing)?_(?:\w+_)?up | left_off | working_on
        | where_(?:were|was|are)_(?:we|i) | where_did_(?:we|i)_(?:stop|leave|get_to) | progress
        | next_(?:task|step)s? | what(?:'?s|_is)_(?:next|left) | remaining | catch_me_up
        | contin[uú]\w+ | seguimos | weiter\w* | продолж\w+ )\b
    | 继续 | 繼續 | 接着 | 接下来 | 下一步 | 到哪 | 进度 | 続き | 계속 | 이어서
"""
_RESUME_WORDS = "stop leave left session today yesterday task back 工作 任务 做到 昨天 之前"
_ASKS = r"""
    [?？¿] | ^\W*(?: what | which | where | when | why | who | how | tell_me )\b
    | 什么 | 哪 | 怎么 | 为何 | 多少 | 是否
"""
_LOOKS_BACK = rf"""
    {_LAST_TIME}
    | \b(?: remind_me | (?:do|can)_you_(?:remember|recall) | that_time | back_then | a_while_back
        | (?:weeks?|months?|days)_ago | last_(?:week|month) | earlier | previously
        | (?:did|didn'?t|have|had)_(?:we|i)
        | (?:what|which|why|how|where)_(?:\w+_){{0,3}}(?:did|was)
        | (?:we|i|you)_(?:\w+_)?(?:decided|agreed|ended_up|settled|chose|picked|set_up|suggested)
        | do_we | should_we_(?:use|keep|have) | habíamos | damals | в_прошлый_раз )\b
    | 之前 | 当时 | 当初 | 以前 | 那次 | 最[后终](?:是|用|选|定) | 还记得 | この前 | 지난번
"""
_OVERRULES = r"""
    ^\W*(?:(?:ok(?:ay)?|hm+|oh|ah|well|sorry)\W+)?
    (?: no+\b(?!_problem) | nope | nah | not_(?:that|this|quite) | wait\b | actually | wrong
      | scratch_that | never_?mind | on_second_thought | the_other_one | revert | undo | go_back
      | i_(?:meant|changed_my_mind) | make_(?:it|that)_\d
      | (?:set|bump|raise|lower|change|increase|reduce)_(?:it|that)_(?:\w+_)?to\b
      | (?:that|it|this)_(?:did|does)_?n[o']?t_(?:work|help|fix)
      | mejor\b | nein\b | non\b | нет\b | いや | 違う | やっぱり | 아니
      | 不对 | 不是 | 不[，,。\s] | 不行 | 算了 | 等等
      | 还是[用改换] | 撤[销回] | 回[滚退] | 另一个 )
"""
_CHANGES = r"""
    \b(?: instead | no_longer | any_?more | (?:is|are|it'?s)_(?:\w+_){0,3}now | now_(?:uses?|runs)
        | switch(?:ed|ing)? | mov(?:ed|ing)_(?:\w+_){0,3}(?:to|off) | migrat(?:ed|ing) | we'?re_off
        | replaced | dropped | (?:go|going|went)_with | changed_(?:\w+_){0,4}to
        | ya_no | en_(?:vez|lugar)_de | nicht_mehr )\b
    | 改[成为用回] | 换[成为用] | 不再 | 不用.{0,12}了 | 迁移到 | 现在[用是] | に変更 | 代わりに
"""
_ORDER = r"""
    ^\W*(?:(?: ok(?:ay)? | yes | yeah | great | good | now | please | then | and | just | let'?s
             | perfect | thanks | nice | cool | awesome | excellent | looks_good | lgtm
             | (?:can|could)_you | go_ahead | 请 | 帮我 | 好的? )\W*)*
    (?:(?: git | commit | push | merge | delete | remove | kill | stop | restart | re-?run | run
         | retry | try | revert | undo | proceed | continue | go_on | do | implement | apply
         | fix )\b
      | 提交 | 推送 | 删[除掉] | 重启 | 重新 | 运行 | 执行 | 继续 | 撤销 )
"""
_ORDER_WORDS = """
    git commit push merge delete remove kill stop restart rerun run retry revert undo implement
    apply change everything session branch server backend frontend plan test plz pls
    提交 推送 删除 重启 重新 运行 执行 撤销 后端 前端 服务 代码 会话
"""
_TYPED_LINE = r"""
    ^(?!\s{2})(?!.*[{}()=<>\\]) (?: \W*(?:[a-zà-ÿа-я']+[,.?!]*_){3} | .*[\u3040-\u9fff]{4} )
"""


def resumes_work(prompt: str) -> bool:
    """Tell whether a prompt picks up earlier work, as "where were we?" does."""
    return bool(compiled(_RESUMES).search(prompt[:_OPENING_CHARS]))


def only_resumes_work(prompt: str, *, in_session: bool) -> bool:
    """Tell whether a prompt asks for the last session, and names no subject of its own.

    Within a session, "continue" is about that session, and only "last time" is not.
    """
    if not compiled(_LAST_TIME if in_session else _RESUMES).search(prompt):
        return False
    return not _subject(compiled(_RESUMES).sub(" ", prompt), _RESUME_WORDS, vocabulary.COMMONPLACE)


def asks(prompt: str) -> bool:
    """Tell whether a prompt asks a question."""
    return _is_at_either_end(_ASKS, prompt) or looks_back(prompt)


def looks_back(prompt: str) -> bool:
    """Tell whether a prompt refers to the past, as "why did we drop Redis?" does."""
    return _is_at_either_end(_LOOKS_BACK, prompt)


def overrules(prompt: str) -> bool:
    """Tell whether a short prompt takes back the turn before it, as "no, the other one" does."""
    return len(prompt) <= _SHORT_CHARS and bool(compiled(_OVERRULES).search(prompt))


def announces_change(text: str) -> bool:
    """Tell whether a text says that something is now done another way."""
    return overrules(text) or bool(compiled(_CHANGES).search(text[:_OPENING_CHARS]))


def is_routine(prompt: str) -> bool:
    """Tell whether a prompt is chatter or a one-off order, such as "thanks" or "commit it"."""
    if len(prompt) > _SHORT_CHARS:
        return False
    if not compiled(_ORDER).search(prompt):
        return not _subject(prompt)
    # In Chinese, a few pairs of characters straddle two words and mean nothing.
    return len(_subject(prompt, _ORDER_WORDS, vocabulary.COMMONPLACE)) <= 2 * (not prompt.isascii())


def is_mostly_pasted(prompt: str) -> bool:
    """Tell a log, a traceback or code from what a person has typed."""
    lines = prompt.strip().splitlines()
    typed = filter(compiled(_TYPED_LINE).search, lines)
    return len(lines) >= 4 and 2 * sum(map(len, typed)) < len(prompt)


def _is_at_either_end(pattern: str, prompt: str) -> bool:
    """Look where people type. The middle of a long prompt is usually pasted."""
    return any(map(compiled(pattern).search, (prompt[:_OPENING_CHARS], prompt[-_OPENING_CHARS:])))


def _subject(prompt: str, *ignored: str) -> set[int]:
    """Return the terms of a prompt, without chatter and without the words in `ignored`."""
    terms = set(analysis.terms(prompt, query=True))
    return terms.difference(*map(_terms, (vocabulary.CHATTER, *ignored)))


@functools.cache
def compiled(pattern: str) -> re.Pattern[str]:
    spelled = pattern.replace("_", r"\ ").replace("'?", "['’]?")
    return re.compile(spelled, re.IGNORECASE | re.VERBOSE)


@functools.cache
def _terms(words: str) -> frozenset[int]:
    return frozenset(analysis.terms(words, query=True))
