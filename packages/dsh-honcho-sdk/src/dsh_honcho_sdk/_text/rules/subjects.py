"""What a rule is about, and whether a later sentence repeats, replaces or withdraws it."""

import functools
import re
from dataclasses import dataclass, field, replace
from itertools import islice

from dsh_honcho_sdk._text import analysis, languages
from dsh_honcho_sdk._text.cues import compiled
from dsh_honcho_sdk._text.rules.wording import Cue, gives_instruction
from dsh_honcho_sdk._text.rules.wording.traditional import simplified

Terms = frozenset[int]

_CLAUSES = r"""
    [,;:，；：。！] | [.!]\s | \b(?:but|and(?=_(?:always|use)))\b
    | (?=\b(?:never|not|do_?n[o']?t|instead_of|rather_than|over)\b|而不是|不要)
    | 、 | (?<=ではなく) | (?=\b(?:en_(?:vez|lugar)_de|statt)\b)
"""
_REASON = r"""
    \b(?:because|since|porque|ya_que)\b | 因为
    | [,;]_(?= (?:the|it|they|we|i|that|this|our|my|nobody|there)\b
             | (?:\S+_){1,2}(?:is|are|was|were|has|have|keeps?|\w+s_(?:the|them))\b )
    | ，
"""
"""The start of a clause that may be the reason for a rule."""
_REASONS_TRIED = 3
_REPLACEMENT = r"\b(?:(?:switched|moved|migrated)_from|replaced)_(\S+)_(?:to|with)\b"
_NEGATION = r"""
    \b(?: never | not | no | \w+n['’]t | dont | avoid | stop | quit | instead_of | rather_than
        | over(?=_\S+\W*$) | hate | you_keep | nunca | nie(?:mals)? | jamais | не
        | jam[aá]s | evita | deja_de | en_(?:vez|lugar)_de | nicht | keine? | statt | skip
        | nada_de | myself | on_my_own | leave(?=.*_to_me) | yo )\b
    | 我会?(?:自己|手动) | 由我 | 谁[让叫]你 | 无需 | 不[必需] | は(?:私が|自分で) | なくて
    | 不要 | 不[用能许准得是再允使喜] | (?<![分特区类识级])别 | 禁止 | 严禁 | 避免
    | (?:怎么|为什么|为啥)(?:又|总|老|一直|每次) | \bwhy_(?:did|are)_you\b
    | ないで | ないこと | ないよう | ではなく | やめて | 厳禁
"""
"""Matches a negation. "I run the tests myself" counts, since it tells the agent not to."""
_CONDITION = r"""
    \b(?:for|in|(?<!from_now_)on|when(?:ever)?|before|after|unless|without|if|while|inside|under)\b.*
    | (?<=[^s]s_)to_(?!me\b).*
    | \b(?:para|cuando|antes_de|despu[eé]s_de|sin)\b.*
    | ^.+?(?:之?[前后]|的?时候?|[里中](?!文)) | ^.+?(?<!不)(?=使?用(?!户))
"""
_SLOTS = {
    "slotplace": r"""
        (?:\b(?:should|must)_)?\b(?:go(?:es)?|belongs?|lives?)_(?=in|under|next_to) | [放写][在到]
        | (?<![开存释播])放(?![弃大心])
    """,
    "slotform": r"""
        \b(?:is|are|be|gets?)_(?:stored_(?=as|in)|named|prefixed)
        | (?:(?<=名)|(?<=名都)|(?<=名统一))用
    """,
}
"""Verbs that assign a place or a form: "hooks go in src/hooks". A later value replaces the old."""
_FILLER = r"""
    \b(?: always | never | ever | not | no | \w+n['’]t | dont | avoid | stop | quit | instead
        | rather | us(?:e[sd]?|ing) | prefer\w* | must | make_sure | ensure | remember | keep | told
        | said | tell | already | now | longer | any_?more | again | only | every\w* | times? | many
        | need | want | like | please | pls | ok(?:ay)? | actually | really | future
        | (?:going|moving)_(?:forward|fwd)
        | rules? | instruction | ignore | forget | disregard | drop | scrap | scratch | allowed
        | btw
        | earlier | applies
        | feel_free | fine | may | i'?d | projects? | repo\w* | codebase | user | team | switch\w*
        | mov(?:ed|ing) | wants | correction | whenever | unless | without | much | possible | try
        | writ(?:e|ing) | thing | way | myself | bother | take_back | changed_my_mind | after_all
        | say )\b
    | \b(?:from_now|about)\b | 从现在开始 | 以后 | 今后 | 记住 | 记得 | 一律 | 永远 | 始终 | 总是
    | 每次 | 必须 | 一定 | 务必 | 统一 | 所有 | 任何 | 不要 | 不[用能许准得是再]+ | 禁止 | 严禁
    | 避免 | 需要 | 说[过了] | 多少[次遍] | [改使]?用(?!户) | 换成 | 项目 | 现在 | 规则 | 那条
    | 我?自己来? | 怎么 | 为什么 | 谁让你 | 自动 | 擅自 | 还是 | 改[回成为]
    | 取消 | 忽略 | 作废 | 关于 | 之前 | 已经 | 用户 | 严格 | 这样 | 限制 | 一[遍下]
    | 可以 | 直接
    | [都要再别先只在而请写把给说又了吗]
"""
_SPANISH = r"""
    \b(?: siempre | nunca | ahora | ya | que | el | los | las | en | del | usa | uses(?<=no_uses)
      | usamos
        | deja | olvida | prefiero )\b
"""
_SPANISH_FILLER = r"""
    \b(?: siempre | nunca | jam[aá]s | a_partir | ahora | adelante | us(?:a|ar|es|amos)
      | utili[zc]\w+
        | escrib\w+ | hace_falta | necesario | puedes | volver | vuelvas | deja | dije | recuerda
        | olvida | ignora | regla | favor | prefiero | vez | lugar | evita | proyecto
        | cambiamos )\b
"""
_JAPANESE_FILLER = r"""
    今後 | 必ず | 必要 | 常に | 毎回 | 絶対 | 使用? | 書 | 下さい | ルール | 忘 | [ぁ-ん]+
"""
"""Filler includes all hiragana, which spell grammar. The subject is in kanji and katakana."""
_GERMAN_FILLER = r"\b(?:immer|nie(?:mals)?|ab_jetzt|ab_sofort|bitte|statt|(?:benutz|verwend)en?)\b"
_SYNONYMS = {
    "reply": r"\b(?:answer|resp[oó]n[ds]|speak|talk|h[aá]bla)\w* | 回[复答覆] | 交流 | 沟通",
    "commit": "提交(?=信息|消息)",
    "change": r"\b(?:edit|updat|modif|touch|alter)(?:e|y|y?ing)?\b | 修改 | 改动",
    "anytype": r"(?<=用)_?any\b | (?<![a-z])any_?(?=[的はを型]) | (?<=use_)any(?=\W*$|_in\b)",
    "chinese": "(?:简体)?中文",
    "english": "英[文语語] | \\bingl[eé]s",
    "spanish": "espa[ñn]ol | castellano",
    "japanese": "日本語",
    "spaces": "空格",
    "single": "单(?=引号)",
    "double": "双(?=引号)",
}
_ALTERNATIVES = """
    npm pnpm yarn bun | pip uv poetry conda pipenv pdm | tabs spaces | single double
    english chinese spanish japanese german french russian korean portuguese
    jest vitest mocha | pytest unittest | playwright cypress selenium puppeteer
    black ruff yapf flake8 pylint | prettier biome | mypy pyright | rebase merge squash
    postgres postgresql mysql sqlite mongodb mongo | react vue svelte angular | maven gradle
    typescript javascript | requests httpx aiohttp | axios fetch | docker podman
    bash zsh powershell cmd | camelcase snakecase pascalcase kebabcase | webpack vite rollup
    short concise brief terse detailed verbose | tailwind bootstrap | redux zustand mobx
    master main develop trunk
"""
"""Groups of mutually exclusive choices: a project uses only one of each group."""
_GENERAL = """
    install package manager dependency indent indentation code run command
    安装 依赖 包 管理 缩进 代码 跑 运行 执行 改完
"""
"""Words that do not restrict a choice: "pnpm for installs" means the same as "pnpm"."""


@dataclass(slots=True)
class Subject:
    """The terms of a sentence. "Use uv, not pip, in CI" wants uv and rejects pip, within CI."""

    wanted: Terms
    rejected: Terms
    within: Terms
    reason: Terms = frozenset()
    """The terms above that occur only in the rule's reason, as in "use pnpm, npm is slow"."""
    terms: Terms = field(init=False)

    def __post_init__(self) -> None:
        self.terms = self.wanted | self.rejected | self.within


def subject_of(sentence: str) -> Subject:
    sentence = Cue.EVERYWHERE.remove_from(simplified(sentence))
    whole, rule = _parsed(sentence), _without_reason(sentence)
    return whole if rule == sentence else replace(whole, reason=whole.terms - _parsed(rule).terms)


def _parsed(sentence: str) -> Subject:
    sentence = re.sub(r"(?i)\b(camel|snake|pascal|kebab)[ _-]?case", _joined, sentence)
    sentence = compiled(_REPLACEMENT).sub(r", not \1,", sentence)
    for word, synonyms in _SYNONYMS.items():
        sentence = compiled(synonyms).sub(f" {word} ", sentence)
    is_spanish = compiled(_SPANISH).search(sentence) is not None
    wanted: set[int] = set()
    rejected: set[int] = set()
    within: set[int] = set()
    for clause in compiled(_CLAUSES).split(sentence):
        is_negated = compiled(_NEGATION).search(clause) is not None
        if not is_negated and (assignment := _assignment(clause)):
            within |= _terms(assignment[0], is_spanish)
            wanted |= _terms(assignment[1], is_spanish)
            continue
        condition = compiled(_CONDITION).search(clause)
        limits = _terms(condition[0], is_spanish) if condition else frozenset()
        terms = _terms(clause, is_spanish)
        # In "reply in English", the choice is the point and not a condition.
        if not (terms - limits) & _choices().keys():
            limits -= _choices().keys() if terms - limits else terms
        within |= limits
        (rejected if is_negated else wanted).update(terms - limits)
    return Subject(frozenset(wanted), frozenset(rejected - wanted), frozenset(within))


def repeats(later: Subject, earlier: Subject) -> bool:
    """Tell whether two sentences that do not contradict each other ask for the same."""
    shared = len(later.terms & earlier.terms)
    fewer, more = sorted((len(later.terms), len(earlier.terms)))
    if shared < fewer:
        is_close = shared >= 0.7 * (fewer + more - shared)
    elif shared == 1:  # "Use uv" repeats "use uv, not pip", but "write tests" not "run tests".
        is_same_choice = (
            later.wanted == earlier.wanted or later.rejected == earlier.rejected != set()
        )
        is_close = more == 1 or (is_same_choice and later.within | earlier.within <= _general())
    else:
        is_close = 2 * shared >= more or shared >= 3
    return is_close and not (later.wanted & earlier.rejected or later.rejected & earlier.wanted)


def contradicts(later: Subject, earlier: Subject) -> bool:
    """Tell whether `later` contradicts `earlier`. A narrower exception to it does not."""
    if reason := later.reason:
        bare = Subject(later.wanted - reason, later.rejected - reason, later.within - reason)
        if contradicts(bare, earlier):
            return True
    if later.within & _slots() and later.within == earlier.within:
        return not later.wanted <= earlier.wanted
    narrowed = later.within - _general() - _slots()
    if narrowed and 2 * len(narrowed & earlier.terms) < len(narrowed) + 1:
        return False
    return (
        _is_most_of(later.rejected, earlier.wanted)
        or _is_most_of(later.wanted, earlier.rejected)
        or _turns_down(later, earlier)
        or _chooses_otherwise(later, earlier)
    )


def withdraws(withdrawal: Subject, rule: Subject) -> bool:
    """Tell whether a withdrawal refers to `rule`: most of its terms must be in the rule."""
    named = withdrawal.terms - _general() or withdrawal.terms
    return 2 * len(named & rule.terms) > len(named)


def related_terms(subject: Subject) -> Terms:
    """Return the terms to look up to find the rules that `subject` could repeat or end."""
    choices = _choices()
    return subject.terms.union(*(choices[term] for term in subject.wanted if term in choices))


def _is_most_of(later: Terms, earlier: Terms) -> bool:
    if not later & earlier:
        return False
    later, earlier = later - _general() or later, earlier - _general() or earlier
    return (later <= earlier and 2 * len(later) >= len(earlier)) or (
        earlier <= later and 2 * len(earlier) > len(later)
    )


def _turns_down(later: Subject, earlier: Subject) -> bool:
    """Tell whether `later` says all of `earlier` again, and rejects a part of what it wanted."""
    return frozenset() < later.rejected <= earlier.wanted and earlier.terms <= later.terms


def _chooses_otherwise(later: Subject, earlier: Subject) -> bool:
    """Tell whether both want the same thing done, with different tools or different numbers."""
    choices = _choices()
    new, old = later.wanted - earlier.terms, earlier.wanted - later.terms
    for term in new & choices.keys():
        if choices[term] & old and not choices[term] & later.wanted & earlier.wanted:
            rest, earlier_rest = (s.terms - choices[term] - _general() for s in (later, earlier))
            return not rest or 2 * len(rest & earlier_rest) > len(rest)
    # "Use A for logging", and then "use B for logging".
    is_one_name = len(later.wanted) == len(earlier.wanted) == len(new) == len(old) == 1
    are_unlisted = not (new | old) & choices.keys()
    return is_one_name and are_unlisted and bool(later.within) and later.within == earlier.within


def _without_reason(sentence: str) -> str:
    """Cut "use pnpm, npm is slow" to "use pnpm", but keep a clause that narrows the rule."""
    for reason in islice(compiled(_REASON).finditer(sentence), _REASONS_TRIED):
        rule, rest = sentence[: reason.start()], sentence[reason.start() :]
        is_rule = gives_instruction(rule) and _terms(rule, is_spanish=False)
        if is_rule and not (gives_instruction(rest) or Cue.NARROWS.is_in(rest)):
            return rule
    return sentence


def _assignment(clause: str) -> tuple[str, str] | None:
    """Split a clause that fills a slot into the thing with its slot's name, and the value."""
    for slot, verbs in _SLOTS.items():
        thing, *value = compiled(verbs).split(clause, maxsplit=1)
        if value and _terms(thing, is_spanish=False):
            return f"{thing} {slot}", value[0]
    return None


def _joined(case: re.Match[str]) -> str:
    return f"{case[1].lower()}case"


def _terms(text: str, is_spanish: bool) -> Terms:
    if is_spanish:
        text = re.sub(r"\w+", _spanish_stem, compiled(_SPANISH_FILLER).sub(" ", text))
    filler = compiled(f"{_JAPANESE_FILLER} | {_FILLER} | {_GERMAN_FILLER}")
    return frozenset(analysis.terms(filler.sub(" ", text), query=True))


def _spanish_stem(word: re.Match[str]) -> str:
    """Make "actualiza" and "actualizar" one term, and leave the names of choices as they are."""
    lower = word[0].lower()
    if lower in _ALTERNATIVES.split() or lower in _SYNONYMS:
        return lower
    return "" if languages.is_stop_word(lower, "spanish") else languages.stem(lower, "spanish")


@functools.cache
def _general() -> Terms:
    return frozenset(analysis.terms(_GENERAL, query=True))


@functools.cache
def _slots() -> Terms:
    return frozenset(analysis.terms(" ".join(_SLOTS), query=True))


@functools.cache
def _choices() -> dict[int, Terms]:
    """Map the term of each choice to the terms of its group."""
    groups = [*re.split(r"[|\n]", _ALTERNATIVES), " ".join(map(str, range(201)))]
    terms = (frozenset(analysis.terms(group, query=True)) for group in groups)
    return {term: group for group in terms for term in group}
