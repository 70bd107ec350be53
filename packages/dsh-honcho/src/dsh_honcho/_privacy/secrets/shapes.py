"""Finds secrets by their format, or by their position in a URL, a header or a command."""

from collections.abc import Iterator

from dsh_honcho._privacy.secrets.patterns import Span, compiled, has, matches
from dsh_honcho._privacy.secrets.values import (
    is_placeholder,
    looks_generated,
    mixes_cases_and_digits,
)

# A word can also start after a JSON escape, a percent-escape or an ANSI colour code.
_WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2})|(?<=[0-9]m))"
_SHORTEST_TOKEN = 16
_VENDOR_TOKEN = rf"""(?x){_WORD_START}(?:
    (?: gh[pousr]_|github_pat_|gl(?:pat|dt|rt|ptt|cbt|oas)-|xox[abeoprs]-|xapp-\d-|xoxe\.xox[bp]-
      | [sr]k_(?:live|test)_|whsec_|sk-(?:ant|proj|or|svcacct|admin|live|test|sp)-|hch-|GOCSPX-
      | shp(?:at|ca|pa|ss)_|do[opr]_v1_|sq0(?:atp|csp)-|lin_api_|sntry[su]_|lsv2_|sb_secret_
      | AGE-SECRET-KEY-|PMAK-|NRAK-|tskey-|pscale_(?:tkn|pw)_|dckr_pat_|glsa_|nvapi-|tvly-
    )[\w-]{{12,}}
  | (?:hf_|npm_|gsk_|r8_|xai-|pplx-|sbp_|ntn_|nfp_|rubygems_|dp\.(?:pt|st)\.)[A-Za-z0-9]{{24,}}
  | (?:AIza|ya29\.|1//0|hv[sb]\.|pypi-Ag|ATATT3|figd_|glc_|pcsk_)[\w.=-]{{24,}}(?<!\.)
  | sk-(?=[\w.-]{{0,40}}(?:[A-Za-z0-9]{{20}}|\d[A-Za-z]{{0,8}}\d))(?=[\w.-]{{13}})[\w-]++
  | [0-9a-f]{{32}}\.(?=[a-z\d]{{0,15}}[A-Z])[A-Za-z0-9]{{16}}\b
  | (?:AKIA|ASIA)[A-Z0-9]{{16}}\b | LTAI[A-Za-z0-9]{{12,}} | AKID[A-Za-z0-9]{{28,}}
  | (?:SK|dapi|key-)[0-9a-f]{{32}}\b | [0-9a-f]{{32}}-us\d\d?\b
  | SG\.[\w-]{{16,64}}\.[\w-]{{16,}} | \d{{8,10}}:AA[\w-]{{30,}}
  | [MNO][\w-]{{23,27}}\.[\w-]{{6}}\.[\w-]{{27,}} | [\w~.]{{3}}\dQ~[\w~.-]{{31,}}
)"""
# Most vendors' keys are a short prefix and a long random part. Their public ids are shorter.
_ANY_PREFIX = r"""(?x)(?:(?<![\w/.+%\\-])|(?<=\\[nrt]))
    (?:[a-z][a-z\d]{1,9}[_-]){1,3}([A-Za-z0-9]{32,128}+)(?![+/])"""
_PUBLIC_PREFIX = r"(?:sha\d+|md5|id|cs|pk|msg|req|resp|call|toolu|chatcmpl|file|run|user)[_-].*"
_FURTHER_PART = r"[._:|~+/=*$#!-]{1,3}([A-Za-z0-9]++)(?:=+(?!\w))?"

# A key's lines may be JSON-escaped, quoted, commented out or joined by spaces.
_KEY_LABEL = r"[A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)?"
_KEY_END = rf"-{{3,5}} ?END{_KEY_LABEL} ?-{{0,5}}"
_KEY_GAP = r"""(?>(?:[\s"'>#,]|\\{1,4}[nr]|\\){0,80})"""
_BASE64 = "[A-Za-z0-9+/=]"
_PROSE = r"(?:[ ][a-z]{1,12}){4}[ ]"
_LINE_START = r"(?:^|(?<=\\n))"
_RUN_START = rf"(?:{_LINE_START}|(?<![A-Za-z0-9+/=\\]))"
_KEY_LINES = rf"""(?>(?:{_KEY_GAP}(?:(?:Proc-Type|DEK-Info|Version|Comment):[^\n\\]{{0,80}}
    |{_BASE64}{{16,}}+|(?:MI|[A-Za-z]{{0,15}}[\d+/]|[A-Z]?[a-z]{{1,15}}[A-Z]){_BASE64}*+
    |{_BASE64}++(?=[\n\\"]|\.\.\.|…|\Z)))+)"""
_LONG_LINES = rf"(?>(?:{_BASE64}{{16,}}+{_KEY_GAP})+)"
_ARGUMENT = r"""(?:"([^"\n]{1,512})"|'([^'\n]{1,512})'|([^\s"'`-][^\s"`]*+))"""
# Skips from a command's name (group 1) to one of its options, within the same command.
_OPTIONS = r"\b(?:(?!\1\b)[^\n|;&]|(?<=\\)\n){0,400}?[ ]"

# Maps lower-case keywords to the pattern that runs if one occurs. The last matched group is the
# secret. A match without a group only skips text, so that it is not scanned again.
_PLACES = {
    ("private key",): rf"""(?x)(-{{3,5}}[ ]?BEGIN(?-x:{_KEY_LABEL} ?)-{{0,5}}+
        (?:(?>(?:(?!---|{_PROSE})[\s\S])*)(?-x:{_KEY_END})|{_KEY_LINES}))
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
    ("sig=", "signature="): r"(?i)[?&;](?:[a-z-]{0,12}signature|l?sig)=([\w%+/=.~-]{8,})",
    ("authorization",): r"""(?ix)authorization[\\"'`*\]]{0,4}[ ]{0,4}(?:[:=]>?|,(?=[ ]?["']))
        [ \t\\"'`*]{0,8}+
        (?:(?:digest|oauth|aws4-hmac-sha256)[ ](\w{1,32}=[^\n']++)
        |(?:bearer|basic|token|bot|api-?key|key|negotiate|ntlm|ssws)[ ]{1,4}
         (?!(?:tokens?|auth|authentication|headers?|scheme|and|with|for)(?![\w-]))
         ([\w~+/=.:|%-]{3,})(?<!\.))""",
    ("bearer ",): r"(?i)\bbearer +(?=[\w~+/.-]{0,64}\d|[a-z]{24})([\w~+/=.:|-]{8,})(?<![.:])",
    ("cookie",): r"""(?ix)cookie[\\"'`*\]]{0,4}
        (?::|[ ]=(?=[ ]["'])|(?<=-cookie)[ ]|(?<=["']),[ ]b?(?=["']))[ \\"'`*]{0,8}+
        ([\w.-]{1,128}=(?>(?:="[^"\n]*"|;[ ]|,[ ](?=[\w.-]{1,128}=)|,[ ]\d[\w :-]{16,20}[ ]GMT
            |[^\s"'`\\])+))""",
    ("curl ",): rf"""(?x)(curl){_OPTIONS}(?:(?:-[a-zA-Z]{{0,4}}[uU]|--(?:proxy-)?user)[ =]?
        (?:["'][^\s:]{{0,128}}:([^"'\n]++)|[^\s:]{{0,128}}:([^\s"'`]++))
        |-b[ ]["']([\w.-]{{1,128}}=[^"'\n]++))""",
    ("mysql", "mariadb"): rf"((?:mysql|mariadb)[a-z]{{0,8}}){_OPTIONS}-p{_ARGUMENT}",
    (" login ", "mongo"): rf"""(?x)((?:docker|podman|az|oc|registry)[ ]login
        |mongo(?:sh|dump|restore)?(?=[ ][-"'m])){_OPTIONS}-p[ ]{_ARGUMENT}""",
    ("pin",): r"\bPIN(?: code)?(?: is|:|：|码[是为:：]?)? ?(\d{4,8})\b",
    (" / ",): r"""(?x)\b(?:admin|root|sa|postgres)`?[ ]/[ ]`?(?=[A-Za-z@#$%!*]{1,32}\d)
        ([\w@#$%!*]{7,}+)(?![/-]|\.\w)""",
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


def prefixed_tokens(text: str) -> Iterator[Span]:
    """Yield the keys that begin with a vendor's prefix."""
    long_words = " ".join([word for word in text.split() if len(word) >= _SHORTEST_TOKEN])
    if not has(r"\d|[A-Za-z]{12}", long_words):
        return
    if has(_VENDOR_TOKEN, long_words):
        end = 0
        while token := compiled(_VENDOR_TOKEN).search(text, end):
            end = _end_of_key(text, token.end())
            if not is_placeholder(token[0]):
                yield token.start(), end
    if has(_ANY_PREFIX, long_words):
        end = 0
        while token := compiled(_ANY_PREFIX).search(text, end):
            end = _end_of_key(text, token.end())
            public = matches(_PUBLIC_PREFIX, token[0])
            if mixes_cases_and_digits(token[1]) and looks_generated(token[1], 32) and not public:
                yield token.start(), end


def _end_of_key(text: str, end: int) -> int:
    """Return where a key ends, including parts after a separator unless they are plain words."""
    position, words = end, 0
    while words < 3 and (part := compiled(_FURTHER_PART).match(text, position)):
        position = part.end()
        if matches(r"[A-Z]?[a-z]{1,15}|[A-Z]{1,6}|\d{1,3}", part[1]):
            words += 1
        else:
            end, words = position, 0
    return end


def placed_secrets(text: str, lower: str) -> Iterator[Span]:
    """Yield the values in positions that hold only secrets, such as a URL's password."""
    for pattern in {pattern for cue, pattern in _PATTERN_BY_CUE.items() if cue in lower}:
        for match in compiled(pattern).finditer(text):
            if match.lastindex and not is_placeholder(match[match.lastindex]):
                yield match.span(match.lastindex)


def headless_secret_length(text: str) -> int:
    """Return the length of the prefix of `text` that may be the tail of a truncated secret."""
    run = compiled(rf"(?x)[\w+/=.-]*+(?:{_KEY_LINES})?").match(text)
    return run.end() if run and mixes_cases_and_digits(run[0]) else 0
