"""Finds secrets in text: by their own shape, by their place, or by the name that they are given.

Patterns are compiled on first use, and run only on text that holds one of their literal cues. To
keep time linear, every repeat is bounded or consumes what it has read.
"""

import re
from collections.abc import Iterator
from functools import cache

Span = tuple[int, int]

MARKER = "[REDACTED]"
LOOKAHEAD = 4096
"""No rule reads further than this past the start of a secret before it recognizes one."""

_WORD_START = (
    r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2})|(?<=[0-9]m))"  # or an escape's end
)
_SHORTEST_TOKEN = 16
_VENDOR_TOKEN = rf"""(?x){_WORD_START}(?:
    (?: gh[pousr]_|github_pat_|gl(?:pat|dt|rt|ptt|cbt|oas)-|xox[abeoprs]-|xapp-\d-|xoxe\.xox[bp]-
      | [sr]k_(?:live|test)_|whsec_|sk-(?:ant|proj|or|svcacct|admin|live|test)-|hch-|GOCSPX-
      | shp(?:at|ca|pa|ss)_|do[opr]_v1_|sq0(?:atp|csp)-|lin_api_|sntry[su]_|lsv2_|sb_secret_
      | AGE-SECRET-KEY-|PMAK-|NRAK-|tskey-|pscale_(?:tkn|pw)_|dckr_pat_|glsa_|nvapi-|tvly-
    )[\w-]{{12,}}
  | (?:hf_|npm_|gsk_|r8_|xai-|pplx-|sbp_|ntn_|nfp_|rubygems_|dp\.(?:pt|st)\.)[A-Za-z0-9]{{24,}}
  | (?:AIza|ya29\.|1//0|hv[sb]\.|pypi-Ag|ATATT3|figd_|glc_|pcsk_)[\w.=-]{{24,}}(?<!\.)
  | sk-(?=[\w-]{{0,40}}(?:[A-Za-z0-9]{{20}}|\d[A-Za-z]{{0,8}}\d))[\w-]{{13,}}
  | (?:AKIA|ASIA)[A-Z0-9]{{16}}\b | LTAI[A-Za-z0-9]{{12,}} | AKID[A-Za-z0-9]{{28,}}
  | (?:SK|dapi|key-)[0-9a-f]{{32}}\b | [0-9a-f]{{32}}-us\d\d?\b
  | SG\.[\w-]{{16,64}}\.[\w-]{{16,}} | \d{{8,10}}:AA[\w-]{{30,}}
  | [MNO][\w-]{{23,27}}\.[\w-]{{6}}\.[\w-]{{27,}} | [\w~.]{{3}}\dQ~[\w~.-]{{31,}}
)"""

# A key's lines may be JSON-escaped, quoted, commented out or joined by spaces.
_KEY_LABEL = r"[A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)?"
_KEY_END = rf"-{{3,5}} ?END{_KEY_LABEL} ?-{{0,5}}"
_KEY_GAP = r"""(?:[\s"'>#,]|\\{1,4}[nr]|\\){0,80}+"""
_BASE64 = "[A-Za-z0-9+/=]"
_LINE_START = r"(?:^|(?<=\\n))"
_RUN_START = rf"(?:{_LINE_START}|(?<![A-Za-z0-9+/=\\]))"
_KEY_LINES = rf"""(?:{_KEY_GAP}(?:(?:Proc-Type|DEK-Info|Version|Comment):[^\n\\]{{0,80}}
    |{_BASE64}{{16,}}+|MI{_BASE64}++|{_BASE64}++(?=[\n\\"]|\.\.\.|…|\Z)))++"""
_ARGUMENT = r"""(?:"([^"\n]{1,512})"|'([^'\n]{1,512})'|([^\s"'`-][^\s"`]*+))"""
_COMMAND = r"\b(?:[^\n|;&]|(?<=\\)\n){0,400}?[ ]"

# Lower-case cues, and a pattern whose last matched group is the secret. A match without a group
# steps over text that would otherwise be read again.
_PLACES = {
    ("private key",): rf"""(?x)(-{{3,5}}[ ]?BEGIN(?-x:{_KEY_LABEL} ?)-{{0,5}}+
        (?:(?:(?!---)[\s\S])*+(?-x:{_KEY_END})|{_KEY_LINES}))
        |{_RUN_START}((?:{_LINE_START}{_BASE64}{{1,15}}+{_KEY_GAP})?(?:{_BASE64}{{16,}}+{_KEY_GAP})++
            (?:{_BASE64}++{_KEY_GAP}){{0,2}}+(?-x:{_KEY_END}))
        |{_RUN_START}(?:{_BASE64}{{16,}}+{_KEY_GAP})++""",
    ("ibaak", "ibadan", "b3blbnnzac1rzxk", "ls0tls1crudjti"): rf"""(?x)(
        (?:MII\w{{3}}IBA(?:AK|DAN)|b3BlbnNzaC1rZXk|LS0tLS1CRUdJTiB(?:QUklW|SU0EgUFJJ|FQyBQUk|PUEVO))
        {_KEY_LINES})""",
    ("private-lines",): rf"Private-Lines: \d+\s((?:\s?{_BASE64}++(?=\s|\Z))++)",
    ("eyj",): _WORD_START + r"(?:(eyJ[\w-]{8,}+(?:\.[\w-]++|\.(?=\.\w)){1,4})|eyJ[\w-]*+)",
    ("://",): r"""(?x)://(?:[^\s:/"'\[]{0,256}+:(?!\d{1,5}[/?\#,])
        (?:([^\s/"]{1,2048})|([^\s@"]{1,256}))|([A-Za-z0-9]{20,256}))@(?=[\w\[/$<{])""",
    ("@tcp(", "@unix("): r"\w:([^\s:]{1,256})@(?:tcp|unix)\(",
    ("hook",): r"""(?x)(?:hooks\.slack\.com/(?:services|workflows|triggers)|hooks\.zapier\.com/hooks
        |discord(?:app)?\.com/api/webhooks|office\.com/webhook(?:b2)?|/bot/v2/hook)/([\w/@-]{8,})""",
    ("api.telegram.org",): r"api\.telegram\.org/bot(\d+:[\w-]+)",
    ("sig=", "signature="): r"(?i)[?&;](?:[a-z-]{0,12}signature|sig)=([\w%+/=.~-]{8,})",
    ("authorization",): r"""(?ix)authorization[\\"'`*\]]{0,4}[ ]{0,4}[:=,]>?[ \t\\"'`*]{0,8}+
        (?:(?:digest|oauth|aws4-hmac-sha256)[ ](\w{1,32}=[^\n']++)
        |(?:bearer|basic|token|bot|api-?key|key|negotiate|ntlm|ssws)[ ]{1,4}
         (?![a-z]{1,14}[ ][a-z]{2}|tokens?\b|auth\b)([\w~+/=.:|%-]{3,}+)(?<!\.))""",
    ("bearer ",): r"(?i)\bbearer +(?=[\w~+/.-]{0,64}\d|[a-z]{24})([\w~+/=.|-]{8,})(?<!\.)",
    ("cookie",): r"""(?ix)cookie[\\"'`*\]]{0,4}(?::|[ ]=(?=[ ]["'])|(?<=-cookie)[ ])
        [ \\"'`*]{0,8}+([\w.-]{1,128}=(?:="[^"\n]*"|;[ ]|[^\s"'`\\])++)""",
    ("curl ",): rf"""(?x)curl{_COMMAND}(?:(?:-[a-zA-Z]{{0,4}}[uU]|--(?:proxy-)?user)[ =]?
        (?:["'][^\s:]{{0,128}}:([^"'\n]++)|[^\s:]{{0,128}}:([^\s"'`]++))
        |-b[ ]["']([\w.-]{{1,128}}=[^"'\n]++))""",
    ("mysql", "mariadb"): rf"(?:mysql|mariadb)[a-z]{{0,8}}{_COMMAND}-p{_ARGUMENT}",
    (" login ", "mongo"): rf"""(?x)(?:(?:docker|podman|az|oc|registry)[ ]login
        |mongo(?:sh|dump|restore)?(?=[ ][-"'m])){_COMMAND}-p[ ]{_ARGUMENT}""",
    ("sshpass",): rf"sshpass -p ?{_ARGUMENT}",
    ("redis-cli",): rf"redis-cli{_COMMAND}-a {_ARGUMENT}",
    ("identified ",): r"(?i)identified (?:with \w{1,32} )?by '([^'\n]{1,512})'",
    ("machine ", "login "): r"(?:machine|login) \S{1,256}\s{1,16}password (\S++)(?= *$| machine)",
}

_PASSWORD = "passw(?:or)?d|pass_?phrase|passcode|pass|pwd|密码|口令"
_NOUN = f"{_PASSWORD}|secret|token|key|credentials?|authorization|auth|密钥|秘钥|令牌"
_NOUN_CUES = ("pass", "pwd", "secret", "token", "key", "credential", "auth", "密", "秘", "令")
# Matched against lower-case text. After a `hint`, only a value that looks secret is one.
_NAME = rf"""(?x)(?P<noun>{_NOUN})
    (?:[_-]?(?:\d{{1,3}}|base(?:64)?|b64|value|data|prod|production|dev|staging|test|live|old|new
        |confirm(?:ation)?)(?![\w-])|(?P<suffix>[_-][\w-]{{1,40}}+))?
    [\\"'`*\]]{{0,4}}+
    (?:(?P<pair>,?\s{{1,40}}\\?"?value\\?"?[ ]?[:=]|>(?=[^<\n]{{1,512}}</))
      |(?:[ ]?:[ ]?&?[a-z][\w.|\[\] ]{{0,24}}?(?=[ ]=[ ]["'])|[ ]string(?=[ ]=))?[ \t]{{0,32}}+
        (?P<assign>:=|=>|\?=|=(?!=)|:(?!:)|：|＝)(?:\*\*(?=[ ]))?
      |(?P<hint>(?P<verb>(?:[ ](?:for|of|on|to|in)(?:[ ][\w.@'-]{{1,32}}){{1,5}}?)?
            (?:(?:[ ](?:is|was|has[ ]been))?[ ](?:set|changed|reset)[ ]to|[ ](?:is|was)(?:[ ]now)?)
            :?[ ]|[ ]?(?:是|[改设]?为|[改设]成)[:：]?)
        |[ ](?:for|of)(?:[ ][\w.@-]{{1,32}}){{1,4}}:|[ ]to[ ]|[ ]?===?|[ ]{{1,32}}\||[,(](?=[ ]?["'])
        |[ \t]|(?<=[码钥])))
    [ \t]{{0,32}}+"""
_VALUE = r"""(?x)
    [|>][+-]?[ ]*\n(?P<indent>[ ]++)(?P<block>[^\n]++(?:\n(?P=indent)[^\n]++)*+)
    |(?:\n[ ]{0,32}+(?![\w.-]{1,64}(?:=[^=\s]|[ ]?[=:](?:[ ]|$))))?(?:
        (?:[bru]|@)?(?P<triple>\"{3}|'{3})(?P<long>(?:(?!(?P=triple))[\s\S])++)
        |(?:[bru]|@)?(?P<quote>\\{0,3}["'`])
            (?P<quoted>(?:''|(?!(?P=quote))(?:\\.|[^\n]))*+)
        |(?:[“‘「]|\*\*(?=\w))(?P<styled>[^\n”’」*]++)
        |(?P<bare>(?:(?!&[\w.-]{1,32}=|[;,][\w ]{1,32}[=:]|,["']|</|\\[nr"]|["'`](?!\w))
            [^\s\u3000-\u9fff\uff00-\uffef])++))"""
_PLACEHOLDER = r"""(?x)
    \[REDACTED\]|\$[{(].*|\$(?:[A-Z_][A-Z0-9_]*|[A-Za-z_:.]+|\d)|\#?\{[{\w.\[\]'"() -]*\}*|%\w+%
    |%(?:\(\w+\))?s|<[\w /|-]*>?|[\W_]{0,3}|[*xX•.…_-]+|(?i:(?:your|my)[_-][a-z_-]*here|your[_-][a-z_-]+)
    |(?i:none|null|nil|true|false|undefined)"""
_REFERENCE = r"""(?x)
    (?:~|\.\.?|\$\w+|/(?:[a-z._-]+|Users|Volumes))/[\w./@-]*|[A-Z]:\\.*|(?:https?|op|file)://\S*
    |[\w./-]+\.(?:pem|key|json|txt|ya?ml|env|p12|py|md)|arn:aws:\S+
    |(?:[A-Z0-9]+_)+(?:KEY|TOKEN|SECRET|PASSWORD|PASS)"""
_EXPRESSION = rf"""(?x)[&*!(\[{{]{{0,2}}(?:
    (?:[A-Za-z]+|\w*[._:][\w.:?]*|b64\w+)!?(?:[(\[].*|<[A-Za-z].*)|[A-Za-z_]+(?:::|->)\w.*
    |(?:self|this|os|process|env|settings|config|args|var|secrets)\??\.[\w.?!]+
    |[\w.]+\.\w*(?i:{_NOUN}))"""
_TYPE_OR_KEYWORD = r"""(?x)(?i:str|string|bytes|int|integer|number|float|bool|boolean|any|object|text
    |dict|list|optional|required|unknown|varchar|await|new|lambda|function|yes|no|on|off|unset|empty
    |missing|invalid|expired|hidden|redacted|include|omit|inherit|read|write)
    |[A-Z][A-Za-z]*(?:Str|String|Types?|Bytes)|(?:[A-Z][A-Za-z]*)?(?:Token|Key|Credentials?)"""
_JARGON = r"""(?ix)(?:(?:sha|md|aes|rsa|[hre]s|ed|x|utf|base|argon|pbkdf|oauth|pkcs|v|python|u?int)
    [-\#]?\d[\d.]{0,5}(?:id|[a-z])?|[\d.,+]+-?(?:bits?|bytes?|chars?|characters?|digits?|days?)
    |[\d.-]{8,10})(?:[-/][a-z0-9]{1,9}){0,3}(?<!\d{6})"""
_SECRET_KEY = r"""(?x)(?:api|access|secret|private|account|signing|encryption|master|license|auth
    |app|client|admin|subscription|service|role|ssh|deploy|shared)[_. -]?$"""
_PUBLIC_NAME = r"""(?x)(?:public|pub|cache|sort|primary|foreign|partition|idempotency|object|max|min
    |num|page|next|pad|eos|bos|unk|sep|cls|mask|by|com|sur|first|second)[_. -]?$"""
_PUBLIC_SUFFIX = r"(?:id|hash|sha\d*|digest|fingerprint|name|env|file|path|ur[il]|type|ref|arn)s?$"
_LONGEST_NON_SECRET = 256


def find_secrets(text: str) -> list[Span]:
    """Return where the secrets in `text` are. Spans may overlap, and are in no order."""
    lower = text.replace("İ", "i").lower()  # That one letter would grow, and shift every offset.
    spans: list[Span] = []
    if max(map(len, text.split()), default=0) >= _SHORTEST_TOKEN:
        spans += (match.span() for match in _compiled(_VENDOR_TOKEN).finditer(text))
    for cues, pattern in _PLACES.items():
        for cue in cues:
            if cue in lower:
                spans += _placed_secrets(pattern, text)
                break
    if any(cue in lower for cue in _NOUN_CUES):
        spans += _named_secrets(text, lower)
    return spans


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.ASCII | re.MULTILINE)


def _is(pattern: str, value: str) -> bool:
    return len(value) <= _LONGEST_NON_SECRET and bool(_compiled(pattern).fullmatch(value))


def _has(pattern: str, value: str) -> bool:
    return bool(_compiled(pattern).search(value))


def _placed_secrets(pattern: str, text: str) -> Iterator[Span]:
    for match in _compiled(pattern).finditer(text):
        if match.lastindex and not _is(_PLACEHOLDER, match[match.lastindex]):
            yield match.span(match.lastindex)


def _named_secrets(text: str, lower: str) -> Iterator[Span]:
    position = 0
    while name := _compiled(_NAME).search(lower, position):
        position = name.end("noun")
        value = _compiled(_VALUE).match(text, name.end())
        if value and (span := _secret_value(name, value)):
            yield span
            position = span[1]


def _secret_value(name: re.Match[str], value: re.Match[str]) -> Span | None:
    """Judge the value that follows a name: the surer the name, the less the value has to show."""
    text, form = value.string, value.lastgroup or 0
    start, end = value.span(form)
    bare = form == "bare"
    if bare and not text.endswith(MARKER, start, end):
        end = start + len(value[form].rstrip(".,;:)]}"))
    found = text[start:end]
    if len(found) > _LONGEST_NON_SECRET and not _has(r"\s", found):
        return start, end
    if _is(_PLACEHOLDER, found) or _is(_REFERENCE, found) or (bare and _is(_EXPRESSION, found)):
        return None

    before = text[max(0, name.start() - 64) : name.start()]
    prefix = before[len(before.rstrip(_NAME_CHARACTERS)) :]
    noun, written = name["noun"], prefix + text[name.start() : name.end("noun")]
    if _has(_PUBLIC_NAME, prefix.lower()) or _has(_PUBLIC_SUFFIX, name["suffix"] or ""):
        return None
    password = _is(_PASSWORD, noun) and (
        noun != "pass"
        or bool(prefix)
        or name["assign"] == "="
        or written == "PASS"
        or not name["hint"]
        and _has("[A-Za-z]", found)
    )
    vague = noun in ("key", "auth", "pass", "authorization") and not (
        password or (noun == "key" and _has(_SECRET_KEY, before[-16:].lower()))
    )
    if name["suffix"] or vague:
        shortest = 8 if written.isupper() and not name["hint"] else 20
        digest = noun == "key" and not written.isupper() and _is(r"[0-9a-f-]+", found)
        keyed = noun != "auth" and name["hint"] and not name["verb"]
        secret = not (digest or keyed) and _looks_random(found, shortest)
        secret = secret or (written == "_auth" and name["assign"] == "=")
    elif _looks_secret(found, 6 if password or not name["hint"] else 10):
        secret = True
    elif name["hint"] and not (prefix.startswith("--") and name["hint"] == " "):
        told = password and (name["verb"] or written == "PASSWORD" or not noun.isascii())
        secret = bool(told) and (_is(r"\d{4,}", found) or not (bare or value[0][0] == "`"))
    elif not password and (_is(r"[\d.,_]{1,11}[kKM]?", found) or len(found) < 4):
        secret = False
    elif not bare or name["pair"]:
        lexical = written in ("token", "Token") and len(found) < 8
        secret = password or form != "quoted" or not (lexical or " " in found)
    else:
        return _bare_word(name, written, password, text, start, end)
    return (start, end) if secret else None


def _bare_word(
    name: re.Match[str], written: str, password: bool, text: str, start: int, end: int
) -> Span | None:
    """Tell an unquoted password that is a plain word from a variable, a type or a sentence."""
    found, rest = text[start:end], text[end : end + _LONGEST_NON_SECRET].partition("\n")[0]
    tight = name["assign"] == "=" and name.end() == name.end("assign")
    if _is(_TYPE_OR_KEYWORD, found) or "\n" in text[name.end() : start]:
        return None
    if tight and (written.isupper() or written.startswith("-")):
        return start, end
    if name["hint"]:  # A flag, whose "value" may be the next flag, a metavariable or prose.
        return None if _is(rf"[-\[].*|[A-Z_]+|{_FILLER}", found) else (start, end)
    variable = found.lower() == name["noun"] or _is(
        rf"\w*(?:_(?i:{_NOUN})|[a-z](?:Key|Token))", found
    )
    if variable and not (written.isupper() and found.islower() and "_" not in found):
        return None
    if _is(r"[,)].*|;", rest) and not found.isdigit():
        return None
    if tight or _is(r"(?:[ ]+#.*|\\n.*|[\s\"'`]*)", rest) or found.isdigit():
        lexical = not password and written.lower() == name["noun"] and len(found) < 8
        return (
            None if lexical or (not tight and _is(r"[A-Za-z_]*[._][\w.]*", found)) else (start, end)
        )
    phrase = found + rest
    if password and _is(r"[a-z]+(?: [a-z]+){2,7}", phrase) and not _has(rf"\b{_FILLER}\b", phrase):
        return start, start + len(phrase)
    return None


_NAME_CHARACTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
_FILLER = """(?:an?|the|to|of|in|on|is|are|be|or|and|if|for|with|from|as|not|use|see|ask|your|when\
|must|should|flag|option|argument|instead)"""


def _looks_secret(value: str, shortest: int) -> bool:
    """Whether `value` mixes letters with digits or symbols, as no ordinary word does."""
    return (
        len(value) >= shortest
        and _has("[A-Za-z]", value)
        and _has(r"\d|[A-Za-z][!@#$%^&*+]+[A-Za-z]", value)
        and not _has(r"\s", value)
        and not _is(_JARGON, value)
    )


def _looks_random(value: str, shortest: int) -> bool:
    """Whether `value` looks generated, as no identifier or slug does."""
    return (
        _looks_secret(value, shortest)
        and _has(r"\d[A-Za-z]{1,12}\d|[A-Za-z0-9+/]{24}", value)
        and not _has(r"[:()\[\]{}]", value)
    )
