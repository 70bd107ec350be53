"""Recognizes a plain request not to remember, in English or Chinese.

Programmers use the same verbs about data ("don't save this file"). So a request counts only if it
is an imperative, its object is the conversation, and it names no destination but memory.
"""

import re

from dsh_honcho._privacy.private_parts import CODE

_SEARCHED_CHARS = 500_000
"""How much is searched at each end of a prompt. The middle of a longer one is pasted text."""

# English. A clause may open with polite words, or with "I'd rather you".
_START = (
    r"(?:(?:^|(?<=[.,;:!?(\[—–，。：；！？（])|(?<= -))[ *_-]{0,8}"
    r"|\b(?:please|pls|plz|but|and|so|just|also|btw|ok|okay|now|hey|kindly|actually|fyi) )"
)
_END = (
    r"(?= ?(?:$|[,;:!?)\]*…—–，。：]|\.(?!\w)|- |[\u2600-\u27bf\U0001f300-\U0001faff])"
    r"| (?:but|please|pls|though|ok|okay|thanks|because|since|anywhere|at all|either"
    r"|for (?:later|next time|(?:the )?future)|(?:across|between|in future|after this) sessions?"
    r"|afterwards?|long[- ]term|permanently|i|i'm|my|it's|as (?:i|it|this|that))\b)"
)
_DO_NOT = (
    rf"(?:{_START}(?:do not|don'?t|never|no need to|not to)"
    r"|\byou (?:must not|mustn't|should not|shouldn't|need not|needn't|don'?t (?:need|have) to)"
    r"|\b(?:rather|prefer|prefer (?:it )?(?:if|that)) you (?:not|didn'?t|did not|don'?t|do not)"
    r"|\b(?:can|could|would|will) you (?:please )?not|\b(?:ask|asking|want|like) you not to"
    r"|\b(?:make sure|be sure) (?:you don'?t|not to)"
    r"|\bi (?:don'?t|do not) want you to)(?: ever)?"
)
_TALK = r"(?:conversation|chat|exchange|discussion)"
_WHAT_I_SAY = (
    r"(?:what|anything|everything|whatever) (?:follows|comes next|(?:i|we)(?:'m| am|'ve| have|'ll)?"
    r"(?: just| about to| going to)? (?:say|said|saying|tell|told|telling|share|shared|discuss\w*)"
    r"(?: you)?(?: next| here| now)?)"
)
_THIS = (
    rf"(?:(?:any of )?(?:this|that|these|it|the following|the next|my next|our)"
    rf"(?: next)?(?: (?:{_TALK}|message|prompt|turn|question|session|one|part|bit|info"
    rf"|information|details?))?|{_WHAT_I_SAY}|anything(?: (?:from|in|about) this(?: \w+)?)?)"
)
# "Don't save it" and "don't log this message" are usually about the program.
_THIS_TALK = rf"(?:(?:any of )?(?:this|our) {_TALK}|{_WHAT_I_SAY}|any of this|the following)"
_MEMORY = (
    r"(?:(?:your |the |any )?(?:long[- ]term|persistent|permanent|cross-session) memory"
    r"|your (?:memory|memories|notes)|memories|honcho)"
)
_KEEP = r"(?:save|store|record|keep|retain|log|capture|persist|put|add|write|commit|note|include)"
_KEPT = rf"(?:remembered|memori[sz]ed|(?:saved|stored|kept|added) (?:in|to) (?:{_MEMORY}|memory))"
_I_SAID = r"i(?:'ve)?(?: just| ever)? (?:said|mentioned|shared|told you|gave you)\b"
_FORGET_THAT = rf"forget (?:that )?{_I_SAID} (?:that|it)"
_ENGLISH = [
    rf"{_START}(?:(?:this|that|it|the following|what follows)(?: \w+){{0,2}}(?:'s| is| stays) "
    rf"|(?:keep|keeping|let's keep) {_THIS} |(?:let's go|going|speaking|i'm going) )?"
    r"(?:(?:strictly|totally|completely|all) )?off[- ]the[- ]record\b(?! (?:messag|protocol))",
    rf"{_DO_NOT} (?:memori[sz]e|remember(?: or \w+)?|\w+ or remember) {_THIS}{_END}",
    rf"\b(?:tell|telling|say|saying|share|sharing|ask|asking)(?: you)? {_THIS} off the record\b",
    rf"{_DO_NOT} (?:memori[sz]e\b|remember(?: ?:| my\b| that i\b| {_THIS} and\b))",
    r"(?:please|pls) (?:do not|don'?t) remember\b(?! the\b)",
    rf"{_DO_NOT} remember the(?: [\w']+){{1,4}} {_I_SAID}",
    rf"\b(?:please|pls|(?:can|could) you) {_FORGET_THAT}{_END}",
    rf"{_DO_NOT} (?:(?:log|keep) this(?: ?:|,? but\b)|(?:write|note) {_THIS} down{_END})",
    rf"{_DO_NOT} (?:save|store|record|retain|log|keep)(?: or \w+)? {_THIS_TALK}{_END}",
    rf"{_DO_NOT} (?:keep|make) (?:a|any) (?:record|note|memory) of {_THIS}{_END}",
    rf"{_DO_NOT} {_KEEP}(?: [\w']+){{0,6}} (?:to|in|into) {_MEMORY}{_END}",
    # "In memory" can mean RAM, so it counts only with a bare "this" as the object.
    rf"{_DO_NOT} {_KEEP} (?:{_THIS} (?:to|into)|(?:this|{_THIS_TALK}) in|to) (?:the )?memory{_END}"
    r"(?![,;] (?:stream|use|write|read|load)\b|,? (?:because |since )?it's (?:too |\d))",
    rf"{_START}(?:keep|leave|exclude|omit) {_THIS} (?:out of|from)"
    rf" (?:{_MEMORY}|memory|the record){_END}",
    rf"{_START}no memory for {_THIS}{_END}",
    rf"{_START}forget this(?: ?:|,? but\b(?! (?:keep|leave|use) the\b))",
    rf"{_START}forget (?:{_THIS} (?:after(?:wards?)?|once|when|as soon as)\b"
    r"|(?:that )?i (?:ever )?(?:said|told you|mentioned) this\b"
    rf"|this {_TALK}{_END})",
    rf"\b{_THIS} (?:should not|shouldn't|must not|mustn't|is not to) be {_KEPT}{_END}",
    rf"\bi (?:don'?t|do not) want {_THIS} (?:to be )?(?:{_KEPT}|recorded){_END}",
    rf"{_START}(?:this is )?not (?:for (?:{_MEMORY}|memory|the record)|to be {_KEPT}){_END}",
]

# Chinese, simplified or traditional.
_ZH_START = r"(?:^|(?<=[\W请請你您但也先万萬了])|(?<=但是|不过|不過|麻烦|记得|注意))"
_ZH_END = r"(?=[了啊哦呀吧哈啦喔]?(?:$|\W)(?<! )| [^a-z]|但|因[为為]|的[内內]容)"
_ZH_DO_NOT = r"(?:不要|不用|不必|无需|無需|不需要|不许|不許|不准|不能|[别別勿]|不(?:希望|想让?)你)"
_ZH_TALK = r"(?:对话|對話|聊天|谈话|談話|话|話|事情?|消息|訊息|内容|內容|信息)"
_ZH_THIS = (
    r"(?:(?:[这這此本][个個条條段句件次些轮輪]?|以下|下面|接下[来來]|[刚剛]才|我[们們]?)"
    rf"{{1,2}}(?:[刚剛]才)?(?:要?[说說讲講]|告[诉訴]你)?的?(?:[这這][个個条條段句件些])?{_ZH_TALK}?)"
)
_ZH_REMEMBER = r"(?:[记記](?:住|下[来來]?|[录錄](?:下[来來])?|[忆憶])?)"
_ZH_SAVE = r"(?:保存|存储|儲存|储存|保留|存)(?:下[来來])?"
_ZH_TO_MEMORY = (
    r"[记記存写寫加放保录錄储儲添]{1,2}[到进進入在至](?:你的)?(?:[长長]期)?[记記][忆憶](?!化)"
)
_ZH_ORDER = rf"{_ZH_START}{_ZH_THIS}?(?:[请請你就也先都]|千[万萬]){{0,3}}{_ZH_DO_NOT}"
_CHINESE = [
    rf"{_ZH_ORDER}(?:[记記]住(?:我|[这這]件事)|[记記][录錄]我的)",
    rf"{_ZH_ORDER}(?:{_ZH_SAVE}|{_ZH_REMEMBER})\w{{1,16}}[到进進入](?:你的)?[记記][忆憶](?!化)",
    rf"{_ZH_START}忘[掉记記][这這](?:件事|段{_ZH_TALK}){_ZH_END}",
    rf"{_ZH_DO_NOT}(?:[把将將]\w{{1,16}})?{_ZH_TO_MEMORY}",
    rf"{_ZH_START}(?:[说說看听聽答]完|回答[完后後]{{1,2}})[就请請]?忘[掉了记記]",
]

# "Don't save this" may be about the program's data. It is, if the sentence goes on to say what to
# do with the data instead, or if it has a condition that is not about the user or the agent.
_ALTERNATIVE = (
    r"(?:[,;] (?:use|(?:just|only) (?:the|its))| ?[,;:—–-] ?(?:(?:just|only|always) )?"
    r"(?:instead|return|(?:re)?(?:compute|calculate)|derive|fetch|query|generate"
    r"|(?!(?:but|and|as|because|since|so|though|i|keep|forget|delete|ignore|consider|treat)\b)"
    r"\w+ (?:it|them)))\b"
)
_AMBIGUOUS_ENGLISH = [
    rf"{_DO_NOT} (?:save|store|record|retain)(?: or \w+)? this(?: one| message)?{_END}"
    rf"(?!{_ALTERNATIVE})"
]
_AMBIGUOUS_CHINESE = [
    rf"{_ZH_ORDER}(?:被|[把将將]{_ZH_THIS})?{_ZH_REMEMBER}{_ZH_THIS}?{_ZH_END}",
    rf"{_ZH_ORDER}(?:{_ZH_SAVE}{_ZH_THIS}|[把将將]{_ZH_THIS}{_ZH_SAVE}){_ZH_END}",
    rf"{_ZH_START}{_ZH_THIS}[请請就也]?{_ZH_DO_NOT}{_ZH_SAVE}{_ZH_END}",
]
_CONDITION = (
    r"(?:^\W*(?:(?:and|but|so) )?(?:if|when|whenever)|\bunless) "
    r"(?!(?:i|my|you|we|possible|(?:that|it)(?:'s| is) (?:ok|okay|possible))\b)"
    r"|^\W*(?:如果|假如|要是|若)(?![我你您]|可以|可能|方便)|^[^我你您，,]{2,20}[时時]候?[，,]"
)
_ZH_CONVERSATION = r"[记記]住|对话|對話|聊天|谈话|談話|[这這]件事|我"

# In "Sorry, don't remember that. Which port?" the "I" is implied, so it is not a request.
_USER_FORGOT = (
    r"\A\W*(?:sorry|hm+|huh|u[hm]+|nope|no|honestly)\W+don'?t remember"
    r" (?:(?:that|it)[,.](?=[^\n]{0,200}\?)|this[,.](?= (?:what|where|which|who)\b))"
    r"|don'?t remember (?:this|that|it)[,.](?=(?: can you| could you| please)* remind me\b(?! to))"
)

# The patterns are slow, so they run only on sentences with one of these words.
_CUE = re.compile(
    r"remember|memor|record|forget|honcho|your notes|note of| down|[记記忘存]|保留"
    r"|(?:save|store|retain|log|keep) (?:th|our|what|any|every|or )"
)
_SENTENCE_END = re.compile(r"\n|[.!?] |[。！？]")
_QUOTED = (
    rf"(?ms){CODE}|\"[^\"\n]*\"|“[^“”\n]*”|「[^「」\n]*」|(?<!\w)'[^'\n]*(?:'t [^'\n]*)?'(?!\w)"
    r"|^ *(?:>|//)[^\n]*"
)


def asks_not_to_remember(prompt: str) -> bool:
    """Tell whether `prompt` asks not to be remembered, outside any code or quotation."""
    if len(prompt) > 2 * _SEARCHED_CHARS:
        prompt = f"{prompt[:_SEARCHED_CHARS]}\n{prompt[-_SEARCHED_CHARS:]}"
    text = prompt.lower().replace("’", "'")
    if not _CUE.search(text):
        return False
    text = re.sub(r"[^\S\n]+", " ", re.sub(_QUOTED, "<quoted>", text.replace("\r", "\n")))
    text = re.sub(_USER_FORGOT, "<statement>", text)
    # "Forget I said that" counts only at the end. Earlier, it usually withdraws an instruction.
    if re.search(rf"{_START}{_FORGET_THAT}\W*\Z", text[-200:]):
        return True
    return any(
        _CUE.search(sentence) and _has_request(sentence) for sentence in _SENTENCE_END.split(text)
    )


def _has_request(sentence: str) -> bool:
    # `re` compiles and caches the patterns on first use, which keeps them off the start-up path.
    conditional = re.search(_CONDITION, sentence)
    patterns = _ENGLISH if conditional else _ENGLISH + _AMBIGUOUS_ENGLISH
    if not sentence.isascii():
        about_data = conditional and not re.search(_ZH_CONVERSATION, sentence)
        patterns = patterns + _CHINESE + ([] if about_data else _AMBIGUOUS_CHINESE)
    return any(re.search(pattern, sentence) for pattern in patterns)
