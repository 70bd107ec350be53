"""Classifies a value as a placeholder, code, a technical term, a message, or random."""

from dsh_honcho._privacy.secrets.patterns import LONGEST_NON_SECRET, compiled, has, matches
from dsh_honcho._privacy.secrets.words import find_nouns

NOUN_IN_CODE = "passw(?:or)?d|pass_?phrase|passcode|pass|pwd|secret|token|key|credentials?|auth"
_UNSPACED = r"[\u0e00-\u0e7f\u3005\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]"

_PLACEHOLDER = r"""(?x)
    \[…\]|\$[{(].*|\$(?:[A-Z_][A-Z0-9_]*|[A-Za-z_:.]+|\d)|%\w+%
    |\#?\{(?![A-Za-z]+\d)[{\w.\[\]'"()! -]*\}*|\{\w+\}\W*\{\w+\}?|\[[A-Za-z][A-Za-z _-]*\]?
    |\[[^ -~]+\]
    |%(?:\(\w+\))?s|<[^\d<>]*>|<[\w /|-]*>?|[ -/:-@\[-`{-~…—✓✅❌]{0,3}|[*xX•●._-]+
    |(?:\w{2,4}[_-]){1,3}(?:\.{3}|…|\*+|[xX]{3,})?|[\w-]{1,8}(?:\.{3}|…|\*{3,})\w{0,4}
    |(?i:none|null|nil|true|false|undefined
        |(?:[a-z]+\d?[_-]){0,3}(?:your|tu|votre|dein|seu|sua|replace|insert)[_-][a-z_-]+
        |[a-z_-]+[_-](?:here|aqu[ií]|ici|hier|placeholder))
    |(?:\w{2,4}-)?(?:你的|您的|あなたの)[^\d]*"""
_REFERENCE = r"""(?x)
    (?:~|\.\.?|\$\w+|/(?:[a-z._-]+|Users|Volumes))/[\w./@-]*|[A-Z]:\\.*|(?:https?|op|file)://\S*
    |[\w./-]+\.(?:pem|key|json|txt|ya?ml|toml|ini|conf|env|p12|py|md|[jt]sx?|go|rs|java|php)
        (?::\d+){0,2}
    |arn:aws:\S+|projects/[\w-]+/secrets/\S+|[a-z-]+:latest
    |\d{4}-\d\d-\d\dT[\d:.+-]+Z?
    |(?:[A-Z0-9]+_)+(?:KEY|TOKEN|SECRET|PASSWORD|PASS)"""
_EXPRESSION = rf"""(?x)(?![A-Z][a-z]+\(\d)[&*!(\[{{]{{0,2}}(?:
    (?:[A-Za-z]+|\w*[._:][\w.:?]*+|b64\w+)(?:[!\]]?[(\[].*|<[A-Za-z].*)|[A-Za-z_]+(?:::|->)\w.*
    |(?:self|this|os|process|env|settings|config|args|var|secrets)\??\.[\w.?!]+
    |[\w.?]+\.\w*(?i:{NOUN_IN_CODE})
    |[A-Z][\w.]*(?:Private|Public|Signing|Verification)Key[A-Za-z\d]*)"""
_KEYWORD = r"""(?x)(?i:str|string|bytes|int|integer|number|float|bool|boolean|any|object
    |text|dict|list|optional|required|unknown|varchar|await|new|lambda|function|yes|no|on|off|unset
    |empty|missing|invalid|expired|hidden|redacted|include|omit|same-origin|inherit|read|write|value
    |valid|set|present|configured|loaded|found|incorrect|wrong|okay|enabled|disabled|masked
    |revoked|rotated|updated|changed|unchanged|encrypted|hashed|generated|bearer|latest)"""
_TYPE = r"""(?x)[A-Z][A-Za-z]*(?:Str|String|Types?|Bytes)
    |(?:[A-Z][A-Za-z]*)?(?:Token|Key|Credential)[A-Za-z]*"""
_TECHNICAL_TERM = r"""(?ix)(?:sha|md|aes|rsa|[hrep]s|ed|x|utf|argon|pbkdf|oauth|pkcs|v|u?int
        |hmac_?sha|chacha|secp|crc|uuidv?|ipv|tls|rfc|iso|gpt)
        \#?\d[\d.]{0,5}(?:id|[lb]e|mb4|[a-z]\d?)?(?<!\d{6})
    |base(?:16|32|58|62|64|85)(?:url)?|[12]fa|1password|k8s|i18n|e2e|s3|ec2|auth0|fido2|http[123]
    |p(?:256|384|521)|poly1305|blake[23][bs]?|python[23](?:\.\d+)?
    |[\d.,+]+(?:bits?|bytes?|chars?|characters?|digits?|days?|hours?|minutes?|min|[hms]|stellig)"""
_ADJECTIVE = r"""(?x)[A-Za-z]{0,12}\d{0,4}[a-z]{0,4}(?:-[a-z]+)?-(?:encoded|signed|scoped
    |based|hashed|encrypted|formatted|derived|wrapped|protected|compatible|compliant|chars
    |characters|long|safe)"""
_SLUG = r"^(?:[A-Z]?[a-z]{2,}[-_]){3}"
# Words from forms, errors and advice. They can follow a label, as in "Password: required".
_MESSAGE = r"""(?ix)\b(?:required|invalid|must|cannot|please|enter|incorrect|characters|forgot
    |erforderlich|ungültig|falsch|unbekannt|pflichtfeld|vergessen|leer|obligat\w+|requi[sr]\w*
    |requerid[ao]|obrigat|obbligat|inv[aá]lid[aoe]|incorrect[aeo]|incorret[ao]|errata|opcional
    |oublié|modifié|expiré|geändert|abgelaufen|cambiad[ao]|alterad[ao]
    |verplicht|wymagane|zorunlu|gerekli|hatal|wajib|salah|kosong)(?![a-z])
    |[Оо]бязател|[Нн]еверн|[Вв]ведите|[Оо]тсутств|[Пп]уст|[Сс]крыт|[Ии]змен[её]н
    |مطلوب|आवश्यक|bắt[ ]buộc
    |了$|^同|请|請|必[须須填需]
    |不能|不要|至少|最[少多大小长]|[长長]度|使用|用[于於户戶]|需要|[输輸]入|[错錯][误誤]|加密|哈希
    |[为為留]空|可[选選]|有效|[无無]效|[过過]期|上限|字符|字串
    |[设設][置定]|配置|保[密存]|[你您]的|[变變]量|相同|同上
    |[默預][认設]|[随隨][机機]|生成|[环環]境|^[已未无無见見由从從在]|\d[位个個桁자]
    |です|ます|ません|ください|して|する|され|必須|入力|文字|以上|参照|なし|空欄|任意
    |니다|세요|필수|입력|이상|없음|참조|กรุณา|ต้อง|อย่างน้อย"""
_PARTICLE = r"""(?x)[请請吧啊呢了的和就也但来來去登]|然[后後]|不要|即可|可以|[进進]行
    |[用账帳][户戶号號]|[でをにとがはだ]|[입이예에로으을를은는와과]|ครับ|ค่ะ|นะ"""


def is_placeholder(value: str) -> bool:
    """Whether `value` only stands for a secret, as `${TOKEN}` and `<your key>` do."""
    return matches(_PLACEHOLDER, value)


def is_reference(value: str) -> bool:
    """Whether `value` is a path, a URL, a date or the name of a variable."""
    return matches(_REFERENCE, value)


def is_expression(value: str) -> bool:
    return matches(_EXPRESSION, value)


def is_keyword(value: str, *, quoted: bool) -> bool:
    """Whether `value` is a type, an option or a state, such as `str`, `include` or `missing`."""
    return matches(_KEYWORD, value) or (
        not quoted and (matches(_TYPE, value) or matches(_ADJECTIVE, value))
    )


def is_message(value: str, *, password: bool) -> bool:
    """Whether `value` is a form's label or a remark about a secret, such as "Enter a password"."""
    if len(value) > 128 or has(r"[A-Za-z]\d+[A-Za-z]", value):
        return False
    if password and has(r"\d{3}", value):
        return False
    if value[:1].islower() or (value.isascii() and " " not in value and not value.istitle()):
        return (matches if value.isascii() else has)(_MESSAGE, value)
    nouns = find_nouns(value.lower())
    named = not has(r"[\d@#$%&*_]|^\S+!", value) and any(noun.kind == "password" for noun in nouns)
    return named or has(_MESSAGE, value)


def is_unspaced(value: str) -> bool:
    """Whether `value` contains Thai, Japanese, Chinese or Korean, which may omit spaces."""
    return not value.isascii() and has(_UNSPACED, value)


def length_before_prose(run: str, in_sentence: bool) -> int:
    """Return the length of the value at the start of `run`, without any prose that follows.

    In Chinese, Japanese, Korean and Thai, a sentence can continue after a value without a space.
    """
    if run.isascii():
        return len(run)
    for boundary in compiled(f"(?<=[!-~]){_UNSPACED}").finditer(run[:128]):
        value, rest = run[: boundary.start()], run[boundary.start() :]
        complete = in_sentence and value.isascii() and len(value) >= 6
        prose = compiled(_PARTICLE).match(rest) or compiled(_MESSAGE).match(rest)
        if complete or looks_generated(value, 16) or (prose and len(value) >= 4):
            return len(value)
    return len(run)


def mixes_cases_and_digits(value: str) -> bool:
    return all(has(kind, value.removeprefix("0x")) for kind in ("[a-z]", "[A-Z]", r"\d"))


def looks_secret(value: str, shortest: int) -> bool:
    """Whether `value` mixes letters with digits or symbols, as no ordinary word does."""
    if is_unspaced(value):  # In these scripts, `value` may be a whole clause with numbers.
        runs = compiled(r"[!-~]+").findall(value[:LONGEST_NON_SECRET])
        mixed = has(r"\d{3}(?![\d年个個位件回行秒分次년개])|\d\d$|[@#$&]", value) and not any(
            map(_is_jargon, runs)
        )
        return mixed and not has(r"\s", value)
    return (
        len(value) >= shortest
        and any(map(str.isalpha, value))
        and has(r"\d|[^ -@][!@#$%^&*+]+[^ -@]", value)
        and not has(r"\s", value)
        and not _is_jargon(value)
    )


def _is_jargon(value: str) -> bool:
    """Whether each digit belongs to a technical term, as in "base64url-encoded" or "256-bit"."""
    joined = compiled(r"(?<=[A-Za-z])-(?=\d)|(?<=\d)-(?=[a-z])")
    for spelling in value, joined.sub("", value, 1):
        parts = compiled("[-/_]").split(spelling)
        terms = [part for part in parts if not part.isalpha()]
        named = terms and matches(_TECHNICAL_TERM, terms[0])
        if named and all(matches(rf"{_TECHNICAL_TERM}|\d{{1,4}}", term) for term in terms):
            return True
    return matches(_ADJECTIVE, value)


def looks_random(value: str, shortest: int) -> bool:
    """Whether `value` has a random-looking part, and is not code or a slug ending in a hash."""
    return (
        value.isascii()
        and looks_secret(value, shortest)
        and has(r"\d[A-Za-z]{1,12}\d|[A-Za-z0-9+/]{24}", value)
        and not has(r"[:()\[\]{}]", value)
        and not has(_SLUG, value)
    )


def looks_generated(value: str, shortest: int) -> bool:
    """Whether `value` switches between cases and digits more often than an identifier would."""
    pieces = compiled(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+").findall(value)
    length = sum(map(len, pieces))
    changes = len(pieces) - len(compiled(r"[^A-Za-z0-9]+").findall(value))
    return (
        length >= shortest and length < 3.2 * changes and value.isascii() and not has(_SLUG, value)
    )
