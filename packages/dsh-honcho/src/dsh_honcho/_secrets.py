"""Finds secrets in text: by their own shape, by their place, or by the name that they are given.

Patterns are compiled on first use, and run only on text that holds one of their literal cues. To
keep time linear, every repeat is bounded or consumes what it has read. A group does so as
`(?>(?:...)+)`, since `(?:...)++` matches wrongly in early releases of Python 3.11.
"""

import re
from collections.abc import Iterator
from functools import cache
from string import ascii_letters, digits

Span = tuple[int, int]

MARKER = "[REDACTED]"
LOOKAHEAD = 4096
"""No rule reads further than this past the start of a secret before it recognizes one."""

# A word also starts after an escape: JSON's, a URL's or a terminal colour.
_WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2})|(?<=[0-9]m))"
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
_KEY_GAP = r"""(?>(?:[\s"'>#,]|\\{1,4}[nr]|\\){0,80})"""
_BASE64 = "[A-Za-z0-9+/=]"
_LINE_START = r"(?:^|(?<=\\n))"
_RUN_START = rf"(?:{_LINE_START}|(?<![A-Za-z0-9+/=\\]))"
_KEY_LINES = rf"""(?>(?:{_KEY_GAP}(?:(?:Proc-Type|DEK-Info|Version|Comment):[^\n\\]{{0,80}}
    |{_BASE64}{{16,}}+|(?:MI|[A-Za-z]{{0,15}}[\d+/]|[A-Z]?[a-z]{{1,15}}[A-Z]){_BASE64}*+
    |{_BASE64}++(?=[\n\\"]|\.\.\.|…|\Z)))+)"""
_LONG_LINES = rf"(?>(?:{_BASE64}{{16,}}+{_KEY_GAP})+)"
_ARGUMENT = r"""(?:"([^"\n]{1,512})"|'([^'\n]{1,512})'|([^\s"'`-][^\s"`]*+))"""
# From a command's name, which is group 1, to one of its options.
_OPTIONS = r"\b(?:(?!\1\b)[^\n|;&]|(?<=\\)\n){0,400}?[ ]"

# Lower-case cues, and a pattern whose last matched group is the secret. A match without a group
# steps over text that would otherwise be read again.
_PLACES = {
    ("private key",): rf"""(?x)(-{{3,5}}[ ]?BEGIN(?-x:{_KEY_LABEL} ?)-{{0,5}}+
        (?:(?>(?:(?!---)[\s\S])*)(?-x:{_KEY_END})|{_KEY_LINES}))
        |{_RUN_START}((?:{_LINE_START}{_BASE64}{{1,15}}+{_KEY_GAP})?{_LONG_LINES}
            (?>(?:{_BASE64}++{_KEY_GAP}){{0,2}})(?-x:{_KEY_END}))
        |{_RUN_START}{_LONG_LINES}""",
    ("ibaak", "ibadan", "b3blbnnzac1rzxk", "ls0tls1crudjti"): rf"""(?x)(
        (?:MII\w{{3}}IBA(?:AK|DAN)|b3BlbnNzaC1rZXk|LS0tLS1CRUdJTiB(?:QUklW|SU0EgUFJJ|FQyBQUk|PUEVO))
        {_KEY_LINES})""",
    ("private-lines",): rf"Private-Lines: \d+\s((?>(?:\s?{_BASE64}++(?=\s|\Z))+))",
    ("eyj",): _WORD_START + r"(?:(eyJ[\w-]{8,}+(?:\.[\w-]++|\.(?=\.\w)){1,4})|eyJ[\w-]*+)",
    ("://",): r"""(?x)://(?:[^\s:/"'\[]{0,256}+:(?!\d{1,5}[/?\#,])
        (?:([^\s/"]{1,2048})|([^\s@"]{1,256}))|([A-Za-z0-9]{20,256}))@(?=[\w\[/$<{])""",
    ("@tcp(", "@unix("): r"\w:([^\s:]{1,256})@(?:tcp|unix)\(",
    ("hook",): r"""(?x)(?:hooks\.slack\.com/(?:services|workflows|triggers)|hooks\.zapier\.com/hooks
        |discord(?:app)?\.com/api/webhooks|office\.com/webhook(?:b2)?|/bot/v2/hook)/([\w/@-]{8,})""",
    ("api.telegram.org",): r"api\.telegram\.org/bot(\d+:[\w-]+)",
    ("sig=", "signature="): r"(?i)[?&;](?:[a-z-]{0,12}signature|sig)=([\w%+/=.~-]{8,})",
    ("authorization",): r"""(?ix)authorization[\\"'`*\]]{0,4}[ ]{0,4}(?:[:=]>?|,(?=[ ]?["']))
        [ \t\\"'`*]{0,8}+
        (?:(?:digest|oauth|aws4-hmac-sha256)[ ](\w{1,32}=[^\n']++)
        |(?:bearer|basic|token|bot|api-?key|key|negotiate|ntlm|ssws)[ ]{1,4}
         (?!(?:tokens?|auth|authentication|headers?|scheme|and|with|for)(?![\w-]))
         ([\w~+/=.:|%-]{3,})(?<!\.))""",
    ("bearer ",): r"(?i)\bbearer +(?=[\w~+/.-]{0,64}\d|[a-z]{24})([\w~+/=.|-]{8,})(?<!\.)",
    ("cookie",): r"""(?ix)cookie[\\"'`*\]]{0,4}(?::|[ ]=(?=[ ]["'])|(?<=-cookie)[ ])
        [ \\"'`*]{0,8}+([\w.-]{1,128}=(?>(?:="[^"\n]*"|;[ ]|[^\s"'`\\])+))""",
    ("curl ",): rf"""(?x)(curl){_OPTIONS}(?:(?:-[a-zA-Z]{{0,4}}[uU]|--(?:proxy-)?user)[ =]?
        (?:["'][^\s:]{{0,128}}:([^"'\n]++)|[^\s:]{{0,128}}:([^\s"'`]++))
        |-b[ ]["']([\w.-]{{1,128}}=[^"'\n]++))""",
    ("mysql", "mariadb"): rf"((?:mysql|mariadb)[a-z]{{0,8}}){_OPTIONS}-p{_ARGUMENT}",
    (" login ", "mongo"): rf"""(?x)((?:docker|podman|az|oc|registry)[ ]login
        |mongo(?:sh|dump|restore)?(?=[ ][-"'m])){_OPTIONS}-p[ ]{_ARGUMENT}""",
    ("sshpass",): rf"sshpass -p ?{_ARGUMENT}",
    ("sqlcmd",): rf"(sqlcmd){_OPTIONS}-P ?{_ARGUMENT}",
    ("--password-stdin",): rf"echo (?:-n )?{_ARGUMENT} ?\|[^\n|]{{0,200}}?--password-stdin",
    ("_pat", "psk"): r"""(?:_PAT|PSK|\bpsk)["']? ?[=:] ?["']?(?=[\w-]{0,64}\d)([\w+/=-]{8,})""",
    ("passwords", "secrets", "keys", "tokens"): r"""(?ix)
        (?:passwords|secrets|(?:api|access|auth|secret)[_-]?(?:keys|tokens))["']?[ ]?[=:][ ]?
        (?=\[?["']?[\w+/-]{0,40}\d[a-z]{1,12}\d)(?:\[([^\]\n]{8,}+)|["']?([^\s"'`]{8,}+))""",
    ("redis-cli",): rf"(redis-cli){_OPTIONS}-a {_ARGUMENT}",
    ("identified ",): r"(?i)identified (?:with \w{1,32} )?by '([^'\n]{1,512})'",
    ("machine ", "login "): r"(?:machine|login) \S{1,256}\s{1,16}password (\S++)(?= *$| machine)",
}
_PATTERN_BY_CUE = {cue: pattern for cues, pattern in _PLACES.items() for cue in cues}

_PASSWORD = "passw(?:or)?d|pass_?phrase|passcode|pass|pwd|(?<![a-z])pw|密码|口令"
_NOUN = f"{_PASSWORD}|secret|token|key|credentials?|authorization|auth|密钥|秘钥|令牌"
_NAME_CHARACTERS = ascii_letters + digits + "_-"
_NOUN_CUES = ("pass", "pw", "secret", "token", "key", "credential", "auth", "密", "秘", "令")
# A noun and what links it to a value, in lower-case text: markup (`pair`), an operator
# (`assign`), or something looser (`hint`), such as "is", a table's bar or a space.
_NAME = rf"""(?x)(?P<noun>{_NOUN})
    (?:[_-]?(?:\d{{1,3}}|base(?:64)?|b64|value|data|prod|production|dev|staging|test|live|old|new
        |confirm(?:ation)?)(?![\w-])|(?P<suffix>[_-][\w-]{{1,40}}+))?
    (?P<closer>[\\"'`*\]]{{0,4}}+)
    (?:(?P<pair>,?\s{{1,40}}\\?"?value\\?"?[ ]?[:=]|>(?=[^<\n]{{1,512}}+</))
      |(?:[ ]?:[ ]?&?[a-z][\w.|\[\] ]{{0,24}}?(?=[ ]=[ ]["'])|[ ]string(?=[ ]=))?[ \t]{{0,32}}+
        (?P<assign>:=|=>|\?=|=(?!=)|:(?!:)|：)(?:\*\*(?=[ ]))?
      |(?P<hint>(?P<verb>(?:[ ](?:for|of|on|to|in)(?:[ ][\w.@'-]{{1,32}}+){{1,5}}?)?
            (?:(?:[ ](?:is|was|has[ ]been))?[ ](?:set|changed|reset)[ ]to|[ ](?:is|was)(?:[ ]now)?)
            :?[ ]|[ ]?(?:是|[改设]?为|[改设]成)[:：]?)
        |[ ](?:for|of)(?:[ ][\w.@-]{{1,32}}+){{1,4}}:|[ ]to[ ]|[ ]?===?|[ ]{{1,32}}\|
        |[,(](?=[ ]?["'])|[ \t]|(?<=码)))
    [ \t]{{0,32}}+"""
_VALUE = r"""(?x)
    [|>][+-]?[ ]*\n(?P<indent>[ ]++)(?P<block>[^\n]++(?>(?:\n++(?P=indent)[^\n]++)*))
    |(?P<triple>\"{3}|'{3})(?P<long>(?>(?:(?!(?P=triple))[\s\S])+))
    |(?:\n[ ]{0,32}+(?!["']?[\w.-]{1,64}+["']?(?:=[^=\s]|[ ]?[=:](?:[ ]|$))))?(?:
        [bru@]?(?P<quote>\\{0,3}["'`])(?P<quoted>(?>(?:''|(?!(?P=quote))(?:\\.|[^\n]))*))
        |(?:[“‘「]|\*\*(?=\w))(?P<styled>[^\n”’」*]++)
        |(?P<bare>(?>(?:
            (?!&[\w.-]{1,32}=|[;,][\w ]{1,32}[=:]|,["']|</|\\[nr"]|["'`](?!\w)|\)[.\[])
            [!-~\xa1-\u052f])+)))"""

# Values that are no secret, however they are named.
_LONGEST_NON_SECRET = 256
_PLACEHOLDER = r"""(?x)
    \[REDACTED\]|\$[{(].*|\$(?:[A-Z_][A-Z0-9_]*|[A-Za-z_:.]+|\d)|%\w+%
    |\#?\{(?![A-Za-z]+\d)[{\w.\[\]'"()! -]*\}*
    |%(?:\(\w+\))?s|<[\w /|-]*>?|[\W_]{0,3}|[*xX•._-]+|(?:\w{2,4}[_-]){1,3}(?:\.{3}|…|\*+|x{3,})?
    |(?i:(?:\w+[_-])?your[_-][a-z_-]+|none|null|nil|true|false|undefined)"""
_REFERENCE = r"""(?x)
    (?:~|\.\.?|\$\w+|/(?:[a-z._-]+|Users|Volumes))/[\w./@-]*|[A-Z]:\\.*|(?:https?|op|file)://\S*
    |[\w./-]+\.(?:pem|key|json|txt|ya?ml|env|p12|py|md)|arn:aws:\S+
    |(?:[A-Z0-9]+_)+(?:KEY|TOKEN|SECRET|PASSWORD|PASS)"""
_EXPRESSION = rf"""(?x)(?![A-Z][a-z]+\(\d)[&*!(\[{{]{{0,2}}(?:
    (?:[A-Za-z]+|\w*[._:][\w.:?]*+|b64\w+)(?:[!\]]?[(\[].*|<[A-Za-z].*)|[A-Za-z_]+(?:::|->)\w.*
    |(?:self|this|os|process|env|settings|config|args|var|secrets)\??\.[\w.?!]+
    |[\w.?]+\.\w*(?i:{_NOUN}))"""
_TYPE_OR_KEYWORD = r"""(?x)(?i:str|string|bytes|int|integer|number|float|bool|boolean|any|object
    |text|dict|list|optional|required|unknown|varchar|await|new|lambda|function|yes|no|on|off|unset
    |empty|missing|invalid|expired|hidden|redacted|include|omit|inherit|read|write|value)
    |[A-Z][A-Za-z]*(?:Str|String|Types?|Bytes)
    |(?:[A-Z][A-Za-z]*)?(?:Token|Key|Credential)[A-Za-z]*"""
_JARGON = r"""(?ix)(?:(?:sha|md|aes|rsa|[hre]s|ed|x|utf|base|argon|pbkdf|oauth|pkcs|v|python|u?int)
    [-\#]?\d[\d.]{0,5}(?:id|[a-z])?|[\d.,+]+-?(?:bits?|bytes?|chars?|characters?|digits?|days?))
    (?:[-/][a-z0-9]{1,9}){0,3}(?<!\d{6})"""
_PROSE = r"""(?x)(?:an?|the|to|of|in|on|is|are|be|or|and|if|for|with|from|as|not|use|see|ask|your
    |when|must|should|flag|option|argument|instead|requires)"""

# The words around a noun that settle whether it names a secret.
_SECRET_KEY = r"""(?x)(?:api|access|secret|private|account|signing|encryption|master|license|auth
    |app|client|admin|subscription|service|role|ssh|deploy|shared)[_. -]?$"""
_PUBLIC_NAME = r"""(?x)(?<![a-z])(?:(?:by|com|sur|last_)pass
    |(?:public|pub|cache|sort|primary|foreign|partition|object|idempotency)[_-]?key
    |(?:publickey|max|min|num|page|next|pad|eos|bos|unk|sep|cls|mask)[_-]?token)$"""
_PUBLIC_SUFFIX = r"(?:id|hash|sha\d*|digest|fingerprint|name|env|file|path|ur[il]|type|ref|arn)s?$"


def find_secrets(text: str) -> list[Span]:
    """Return where the secrets in `text` are. Spans may overlap, and are in no order."""
    text = text.replace("\xa0", " ").replace("\u3000", " ")
    lower = text.replace("İ", "i").lower()  # That one letter would grow, and shift every offset.
    spans: list[Span] = []
    long_words = " ".join([word for word in text.split() if len(word) >= _SHORTEST_TOKEN])
    if long_words and _has(r"\d|[A-Za-z]{12}", long_words) and _has(_VENDOR_TOKEN, long_words):
        spans += (match.span() for match in _compiled(_VENDOR_TOKEN).finditer(text))
    for pattern in {pattern for cue, pattern in _PATTERN_BY_CUE.items() if cue in lower}:
        spans += _placed_secrets(pattern, text)
    if any(map(lower.__contains__, _NOUN_CUES)):
        spans += _named_secrets(text, lower)
    return spans


def headless_secret_length(text: str) -> int:
    """Return how much of the start of `text` may be the rest of a key or token begun before it."""
    run = _compiled(rf"(?x)[\w+/=.-]*+(?:{_KEY_LINES})?").match(text)
    generated = run and all(_has(kind, run[0]) for kind in ("[a-z]", "[A-Z]", r"\d"))
    return run.end() if run and generated else 0


def _placed_secrets(pattern: str, text: str) -> Iterator[Span]:
    for match in _compiled(pattern).finditer(text):
        if match.lastindex and not _is(_PLACEHOLDER, match[match.lastindex]):
            yield match.span(match.lastindex)


def _named_secrets(text: str, lower: str) -> Iterator[Span]:
    position, allowance = 0, 2 * len(text) + LOOKAHEAD
    while link := _compiled(_NAME).search(lower, position):
        position, start = link.end("noun"), link.end()
        name = _Name(link, text)
        if link["hint"] and not name.flag and _compiled(r"[a-z]+[.,]?\s").match(lower, start):
            continue  # Prose, which is by far the commonest case.
        # Only a secret is read to its end, and it is then skipped: nothing long is read twice.
        limit = start + 2 * _LONGEST_NON_SECRET
        if not (value := _compiled(_VALUE).match(text, start, limit)):
            continue
        # Names nested in values, over and over, are costly to judge. They count as secrets.
        allowance -= len(value[0])
        span = _secret_span(name, value) if allowance > 0 else value.span(value.lastgroup or 0)
        if span:
            if value.end() > limit - _LONGEST_NON_SECRET:
                value = _compiled(_VALUE).match(text, start) or value
                span = value.span(value.lastgroup or 0)
            yield span
            position = span[1]


class _Name:
    """What stands before a value, such as `DB_PASSWORD=`, `--token ` or `password is `."""

    def __init__(self, link: re.Match[str], text: str) -> None:
        self.link, self.noun = link, link["noun"]
        self.before = text[max(0, link.start() - 64) : link.start()]
        self.prefix = self.before[len(self.before.rstrip(_NAME_CHARACTERS)) :]
        self.written = self.prefix + text[link.start() : link.end("noun")]
        self.flag = self.prefix.startswith("--") and not link["closer"]
        self.tight = link["assign"] == "=" and link.end() == link.end("assign")

    @property
    def public(self) -> bool:
        """Some names only resemble a secret's: `cache_key`, `token_id`, or "pass" as a verb."""
        suffix = self.link["suffix"] or ""
        written = self.written.lower()
        verb = written == "pass" and bool(self.link["hint"]) and "user" not in self.before[-24:]
        return verb or _has(_PUBLIC_NAME, written) or _has(_PUBLIC_SUFFIX, suffix)

    @property
    def password(self) -> bool:
        """People choose passwords, so unlike a token one may be short, a word or a phrase."""
        return _is(_PASSWORD, self.noun)

    @property
    def vague(self) -> bool:
        """Names like `key` and `token_limit` mostly hold something else."""
        if self.noun == "key" and not _has(_SECRET_KEY, self.before[-16:].lower()):
            return True
        return bool(self.link["suffix"]) or (self.noun.startswith("auth") and self.prefix != "_")


def _secret_span(name: _Name, value: re.Match[str]) -> Span | None:
    """Judge a named value: the surer the name, the less the value has to look like a secret."""
    text, form, link = value.string, value.lastgroup or 0, name.link
    start, end = value.span(form)
    bare = form == "bare"
    if bare and not text.endswith(MARKER, start, end):
        end = start + len(value[form].rstrip(".,;:)]}"))
    found = text[start:end]
    if name.public or _is(_PLACEHOLDER, found) or _is(_REFERENCE, found):
        return None
    if bare and _is(_EXPRESSION, found):
        return None

    if name.vague:
        shouted = name.written.isupper() and not link["hint"]
        digest = name.noun == "key" and not shouted and _is("[0-9a-f-]+", found)
        linked = link["verb"] or not link["hint"]
        secret = linked and not digest and _looks_random(found, 8 if shouted else 20)
    elif _looks_secret(found, 6 if name.password or not link["hint"] else 10):
        secret = True
    elif link["hint"] and not name.flag:
        told = name.password and (link["verb"] or name.written == "PASSWORD")
        secret = told and (_is(r"\d{4,}", found) or not (bare or _is(_TYPE_OR_KEYWORD, found)))
    elif name.written == "pass" and not name.tight and (not link["closer"] or found.isdigit()):
        secret = False  # "Second pass: types"
    elif not name.password and _is(r"[\d.,_]{1,11}[kKM]?|.{1,3}", found):
        secret = False
    elif bare and not link["pair"]:
        return _plain_word_span(name, text, start, end)
    else:
        sentence = form in ("quoted", "styled") and _has(r"(?i)^(?!bearer |basic ).* ", found)
        secret = name.password or name.written.endswith("SECRET") or not sentence
    return (start, end) if secret else None


def _plain_word_span(name: _Name, text: str, start: int, end: int) -> Span | None:
    """Tell an unquoted secret that is a plain word from a variable, a type or a sentence."""
    word, rest = text[start:end], text[end : end + _LONGEST_NON_SECRET].partition("\n")[0]
    if _is(_TYPE_OR_KEYWORD, word.lstrip("(")) or "\n" in text[name.link.end() : start]:
        return None
    if word.isdigit() or (name.tight and (name.flag or name.written.isupper())):
        return start, end
    if name.flag:  # What follows may be the next flag or a metavariable.
        return None if _is(r"[-(\[].*|[A-Z_]+", word) or _is(_PROSE, word) else (start, end)

    echo = not name.written.isupper() and word in (name.noun, name.written)
    syntax = name.written == "token" and not name.tight and (len(word) < 8 or word.istitle())
    if echo or syntax or "]" in name.link["closer"] or _has(r"(?:self|this)\.\w*$", name.before):
        return None
    delimited = _is(r"[,)}].*|;", rest)
    if delimited or (name.link["assign"] == "=" and not name.tight):  # This may well be code.
        variable = _is(rf"[\w.]*(?:[._]\w*|(?i:{_NOUN}))|.{{1,3}}", word)
        if variable or (delimited and not name.password):
            return None
    ends_line = _is(r""" +#.*|\\n.*|[\s"'`]*""", rest)
    if name.tight or delimited or ends_line or _is(r"\w+(?:-\w+){2,}|[A-Za-z]{20,}", word):
        return start, end
    phrase = word + rest
    if name.password and _is(r"[a-z]+(?: [a-z]+){2,7}", phrase):
        prose = any(_is(_PROSE, part) for part in phrase.split())
        return None if prose else (start, start + len(phrase))
    return None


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


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.ASCII | re.MULTILINE)


def _is(pattern: str, value: str) -> bool:
    return len(value) <= _LONGEST_NON_SECRET and bool(_compiled(pattern).fullmatch(value))


def _has(pattern: str, value: str) -> bool:
    return bool(_compiled(pattern).search(value))
