"""Classifies prompts by their wording. English and Chinese are covered best.

The patterns are verbose and ignore case, and `_` in them stands for a space.
"""

import functools
import re

from dsh_honcho_sdk._text import analysis, dates, vocabulary

_OPENING_CHARS = 300
_SHORT_CHARS, _ONE_CLAUSE_CHARS = 240, 60
_FEW_WORDS, _FEW_PAIRS = 2, 5
"""The most new terms in a prompt with no new subject. In Chinese, a term is a character pair."""

_LAST_TIME = r"\b(?:last|previous)_(?:time|session|chat|conversation)\b | 上次 | 上回 | 前回"
_RESUMES = rf"""
    {_LAST_TIME}
    | (?:^|[.,!:]|\b(?:let'?s|please|you|we|to|and|now|ok|okay))\W{{0,3}}(?:continue|resume)\b
    | \b(?: carry_on | pick(?:ing)?_(?:(?:this|it|that|things)_)?(?:back_)?up | left_off
        | (?:were|was|been)_(?:\w+_)?working_on | where_(?:were|was|are)_(?:we|i)
        | where_did_(?:we|i)_(?:stop|leave|get_to) | (?:our|my|current)_progress | progress_so_far
        | next_(?:task|step)s? | what(?:'?s|_is)_(?:next|left|still_open) | catch_me_up
        | remaining_(?:work|tasks|steps|items) | unfinished | (?:were|was)_in_the_middle_of
        | what_(?:were_we|was_i)_doing | what_we_started | back_at_it | ^keep_going
        | contin[uú](?:a|ar|amos|emos) | seguimos | weiter(?:machen)? | продолж\w+ )\b
    | 继续 | 繼續 | 接着 | 接下来 | 下一步 | 到哪 | 进度(?!条) | [没未][做写弄改]?完[的成]
    | 还[剩差](?:下|些)?(?:什么|啥|哪些) | 続き | 계속 | 이어서
"""
_RECAP = r"""
    \bdid_(?=we\b|i\b|you\b)
    | \b(?: (?:we|i|you)_(?:do|did|done|talk\w*|discuss\w*) | work(?:ed|ing)? | happen\w*
        | stop\w* | summar\w+ | recap | changes? | changed | stand-?up | status | accomplish\w*
        | finish\w* | hi(?:ce|cimos|ciste) )\b
    | [做干聊改忙弄搞]了? | 总结 | 回顾 | 工作 | 任务 | 一下 | 作業 | 何を?(?:やっ|やり|し)[ぁ-ん]*
"""
_RECAP_WORDS = "leave left session task back list morning anything remind 之前 我们 写完"
_PRECEDENT = rf"{_LAST_TIME} | \b(?:before|previously|in_the_past|familiar)\b | 以前 | 之前"
_PRECEDENT_WORDS = (
    "seen see hit had solve handle deal happen problem issue look 遇到过 见过 解决 处理"
)
_ASKS = r"""
    [?？¿] | ^\W*(?: what(?:'?s)? | which | where | when | why | who | how | tell_me )\b
    | 什么 | 哪 | 怎么 | 为何 | 多[少久] | 是否 | 如何 | [吗啥咋] | 要不要
"""
_LOOKS_BACK = rf"""
    {_LAST_TIME}
    | \b(?: remind_me | (?:do|can)_you_(?:remember|recall) | that_time | back_then | a_while_back
        | (?:weeks?|months?|days)_ago | last_(?:week|month) | earlier | previously
        | (?:did|didn'?t|have|had)_(?:we|i)
        | (?:what|which|why|how|where)_(?:\w+_){{0,3}}(?:did|was)
        | (?:we|i|you)_(?:\w+_)?(?:decided|agreed|ended_up|settled|chose|picked|set_up|suggested)
        | what(?:'?s|_is)_(?:the|our)_current
        | do_we | should_we_(?:use|keep|have) | damals | в_прошлый_раз
        | hab[ií]amos | (?:qu[eé]|c[oó]mo|d[oó]nde|cu[aá]l)_(?:\w+_){{0,3}}(?:fue|era|qued[oó])
        | (?:decid|eleg|hic|pus|tuv|resolv)imos | (?:qued|acord)amos | recu[eé]rdame | te_acuerdas
        | la_[uú]ltima_vez )\b
    | 之前 | 当时 | 当初 | 以前 | 那次 | 最[后终](?:是|用|选|定) | 现在(?:是多|用的) | 还记得
    | 来着 | [试用做]过[吗没]
    | この前 | っけ | 지난번
"""
_REFERS_TO_CONTEXT = (
    r"\b(?:th(?:is|at|[eo]se)|it|here|your?|do_i|can_i|est[aeo]|es[ao])\b | [这那它你]"
)
_OWN_WORK = r"""
    \b(?: we | our | my | yesterday | today | tonight | nuestr[oa]s? | mis? | ayer | hoy )\b
    | 我们 | 我的 | 昨天 | 今天
"""
_OVERRULES = r"""
    ^\W*(?:(?:ok(?:ay)?|hm+|oh|ah|well|sorry|actually|wait)\W+)*
    (?: no+(?:$|[,.!;:]|_-|_(?:i|we|you|it|that|the|use|let'?s|don'?t|not|wait)\b) | nope | nah
      | not_(?:that|this|quite) | scratch_that | never_?mind(?!_the) | on_second_thought
      | the_other_one | (?:revert|undo)(?:\W*$|_(?:it|that|this)) | go_back
      | i_(?:meant|changed_my_mind) | (?:that|it|this)_(?:did|does)_?n[o']?t_(?:work|help|fix)
      | mejor\b | nein\b | non\b | нет\b | いや | 違う | やっぱり | 아니
      | 不对 | 不是 | 不[，,。\s] | 不行 | 算了 | 还是[用改换] | 撤[销回] | 回[滚退] )
"""
_PICKS = r"""
    ^[(（]?(?=\d|[a-e]\b)
      (?:(?: \d(?!\.?\d) | (?:[a-eyn]|yes|no|s[ií]|[是否])\b ) [\s,;:.()=/，；、（）-]*)+ $
    | \b(?: option_\w | opci[oó]n_\d )\b
    | (?:方案|选项|(?:\b|[我就那])选)_?(?:[a-e](?![a-z])|\d(?![\d个])|[一二三](?:吧|\b))
"""
"""A choice among the agent's options: "option B", or a whole prompt such as "1) c 2) no"."""
_RECONSIDERS = rf"""
    {_PICKS}
    | \b(?: actually | wait | wrong | rather | prefer | instead | too_\w+ | former | latter
        | (?:first|second|third|last|other)_(?:one|option|way)
        | make_(?:it|that) | (?:set|bump|raise|lower|change|increase|reduce)_(?:it|that)
        | still(?:_\w+)? | same_(?:error|problem|thing)
        | sig(?:o|uen?)_(?:sin_)?\w+ | mismo_(?:error|problema) )\b
    | 等等 | 另一[个种] | [前后]面?[那者]个? | 第[一二三][个种]
    | 太.{{1,2}}了 | 还是 | [改换调][成到为]
"""
_FAREWELL = r"""
    \b(?: (?:good_?)?bye | good_?night | see_you | i'?m_off | call_it_a_(?:day|night)
        | (?:all|it|done|enough)_for_(?:today|tonight|now) )\b
    | 先到这 | 到此为止 | 下班 | 明天再 | 晚安 | 再见 | 收工
"""
_CHANGES = r"""
    \b(?: instead | no_longer | any_?more | (?:is|are|it'?s)_(?:\w+_){0,3}now | now_(?:uses?|runs)
        | switch(?:ed|ing)? | mov(?:ed|ing)_(?:\w+_){0,3}(?:to|off) | migrat(?:ed|ing) | we'?re_off
        | replaced | dropped | (?:go|going|went)_with | changed_(?:\w+_){0,4}to
        | we(?:(?:'?re|_are)_(?:on|using|with)|_use)_(?:\w+_){1,2}now | swap(?:ped|ping)? | ditch\w*
        | rip\w*_(?:\w+_){0,2}out | changed_\w+_minds? | retired | make_(?:it|that)_\d+
        | (?:bump|raise|lower|reduce|increase|cut|drop|change|extend|shorten)_(?:\w+_){0,4}to_\d\w*
        | ya_no | en_(?:vez|lugar)_de | nicht_mehr )\b
    | 改[成为用回] | 换[成为用] | 不再 | 不用.{0,12}了 | 迁移?到 | 切换?[到成] | 现在[用是]
    | 下线了 | [停弃]用 | (?:改|[调提降涨加减缩放延][高低大小短长宽]?[到成为至])_?\d
    | 别[用放走存].{0,10}了 | に変更 | 代わりに
"""
_REPLACES_IT = r"""
    \b(?:rip|replace|scrap|ditch|swap)_(?:it|that)\b | (?:^|[,.]_)(?:just_)?use_\S+_instead\W*$
    | (?:^|[，。\s])(?:还是|那就?)?[改换][成为用]
"""
_PROPOSES = r"""
    \b(?: i(?:'?d|_would)?_(?:recommend|suggest|propose|go_with|lean|pick|choose)
        | my_(?:recommendation|suggestion) | which_(?:\w+_){0,4}(?:prefer|want|like) | shall_i
        | recomiendo | sugiero | prefier[ea]s )\b
    | (?:我|^|\n)(?:更|比较)?(?:建议|推荐|倾向) | [选用]哪[个种一] | [要需][^。\n]{0,14}吗[？?]\s*$
"""
_ORDER = r"""
    ^\W*(?:(?: ok(?:ay)? | yes | yeah | great | good | now | please | then | and | just | let'?s
             | perfect | thanks | nice | cool | awesome | excellent | looks_good | lgtm
             | (?:can|could)_you | go_ahead | 请 | 帮我 | 好的? )\W*)*
    (?:(?: git | commit | push | merge | delete | remove | kill | stop | restart | re-?run | run
         | retry | try | revert | undo | proceed | continue | go_on | do | implement | apply
         | fix | format | lint )\b
      | 提交 | 推送 | 删[除掉] | 重启 | 重新 | 运行 | 执行 | 继续 | 撤销
      | 跑 | 格式化 | 看一?下git )
"""
_ORDER_WORDS = """
    git commit push merge delete remove kill stop restart rerun run retry revert undo implement
    apply change everything session branch server backend frontend plan test plz pls
    format lint linter status
    提交 推送 删除 重启 重新 运行 执行 撤销 后端 前端 服务 代码 会话 格式化 状态
"""
_TYPED_LINE = r"""
    ^(?!\s{2})(?!.*[{}()=<>\\]) (?: \W*(?:[a-zà-ÿа-я']+[,.?!]*_){3} | .*[\u3040-\u9fff]{4} )
"""


def resumes_work(prompt: str) -> bool:
    """Tell whether a prompt picks up earlier work, as "where were we?" does."""
    return bool(compiled(_RESUMES).search(prompt[:_OPENING_CHARS]))


def asks_for_recap(prompt: str) -> bool:
    """Tell whether a prompt asks what was done, as "summarize yesterday's work" does."""
    return bool(compiled(_RECAP).search(prompt))


def asks_for_last_session(prompt: str) -> bool:
    """Tell whether a prompt names the last session. "Continue" may mean the current one."""
    return bool(compiled(_LAST_TIME).search(prompt)) and asks(prompt)


def subject_of_recap(prompt: str) -> set[int]:
    """Return the terms of a prompt, without dates and the words that ask for earlier work."""
    rest = compiled(f"{_RESUMES} | {_RECAP}").sub(" ", dates.without_dates(prompt))
    return _subject(rest, _RECAP_WORDS, vocabulary.COMMONPLACE)


def asks_for_precedent(prompt: str) -> bool:
    """Tell whether a prompt is only a question such as "have we seen this before?"."""
    if len(prompt) > _ONE_CLAUSE_CHARS or not asks(prompt):
        return False
    rest, mentions = compiled(_PRECEDENT).subn(" ", prompt)
    is_about_this = re.search(r"\b(?:it|this|that)\b|[这那]|过|解决", rest)
    left = _subject(rest, _PRECEDENT_WORDS, vocabulary.COMMONPLACE)
    return bool(mentions and is_about_this) and len(left) <= 2 * (not prompt.isascii())


def asks(prompt: str) -> bool:
    """Tell whether a prompt asks a question."""
    return _is_at_either_end(_ASKS, prompt) or looks_back(prompt)


def looks_back(prompt: str) -> bool:
    """Tell whether a prompt refers to the past, as "why did we drop Redis?" does."""
    return _is_at_either_end(_LOOKS_BACK, prompt)


def asks_in_general(prompt: str) -> bool:
    """Tell whether a prompt is a question with no sign that it is about the user's own work."""
    return asks(prompt) and not (looks_back(prompt) or _is_at_either_end(_OWN_WORK, prompt))


def asks_without_context(prompt: str) -> bool:
    """Tell whether a prompt is a short question that does not refer to the work at hand."""
    is_question = len(prompt) <= _SHORT_CHARS and asks(prompt)
    return is_question and not compiled(_REFERS_TO_CONTEXT).search(prompt)


def overrules(prompt: str) -> bool:
    """Tell whether a short prompt takes back the turn before it, as "no, the other one" does."""
    return len(prompt) <= _SHORT_CHARS and bool(compiled(_OVERRULES).search(prompt))


def settles(prompt: str, earlier: str) -> bool:
    """Tell whether a prompt decides or changes the exchange `earlier`, and has no other subject.

    Such a prompt overrules the exchange, reconsiders it ("I'd rather have the second one"), or only
    repeats words from it.
    """
    if len(prompt) > _SHORT_CHARS or overrules(prompt):
        return overrules(prompt)
    rest, reconsiders = compiled(_RECONSIDERS).subn(" ", prompt)
    subject = _subject(re.sub(r"\d+", " ", rest), vocabulary.COMMONPLACE)
    new = subject.difference(analysis.terms(earlier))
    if reconsiders:
        return len(new) <= (_FEW_WORDS if prompt.isascii() else _FEW_PAIRS)
    return bool(subject) and not (new or asks(prompt) or is_routine(prompt))


def proposes(reply: str) -> bool:
    """Tell whether a reply ends by recommending something, or by asking the user to choose."""
    return bool(compiled(_PROPOSES).search(reply[-_OPENING_CHARS:]))


def only_reacts(prompt: str) -> bool:
    """Tell whether a prompt only reacts to the previous turn, as "still broken" does."""
    rest = compiled(_RECONSIDERS).sub(" ", prompt[: _SHORT_CHARS + 1])
    return len(prompt) <= _SHORT_CHARS and not subject_of_recap(rest)


def announces_change(text: str) -> bool:
    """Tell whether a text says that something is now done another way."""
    return overrules(text) or bool(compiled(_CHANGES).search(text[:_OPENING_CHARS]))


def replaces_it(prompt: str) -> bool:
    """Tell whether a short prompt replaces something without naming it, as "rip it out" does."""
    return len(prompt) <= _ONE_CLAUSE_CHARS and bool(compiled(_REPLACES_IT).search(prompt))


def is_routine(prompt: str) -> bool:
    """Tell whether a prompt is chatter or a one-off order, such as "thanks" or "commit it"."""
    if len(prompt) > _SHORT_CHARS:
        return False
    if len(prompt) <= _ONE_CLAUSE_CHARS and compiled(_FAREWELL).search(prompt):
        return True
    if not compiled(_ORDER).search(prompt):
        return not _subject(prompt)
    # In Chinese, a few pairs of characters straddle two words and mean nothing.
    return len(_subject(prompt, _ORDER_WORDS, vocabulary.COMMONPLACE)) <= 2 * (not prompt.isascii())


def is_mostly_pasted(prompt: str) -> bool:
    """Tell whether a prompt is mostly a pasted log, traceback or code, and not typed text."""
    lines = prompt.strip().splitlines()
    typed = filter(compiled(_TYPED_LINE).search, lines)
    return len(lines) >= 4 and 2 * sum(map(len, typed)) < len(prompt)


def _is_at_either_end(pattern: str, prompt: str) -> bool:
    """Search only the start and end of a prompt, since the middle of a long one is often pasted."""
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
