"""The words that name a secret, in many languages, and where they occur in a text."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Literal, NamedTuple
from unicodedata import category

SecretKind = Literal["password", "token", "key"]
"""A password is chosen by a person and a token is generated. A key is often no secret at all."""

# A leading `*` allows a prefix, as in a compound word, and a trailing `*` allows a suffix. An
# underscore stands for a space, a hyphen, an underscore or nothing.
_ENGLISH: dict[SecretKind, str] = {
    "password": "*password *passwd *pass_phrase *passcode *pass *pwd pw",
    "token": "*secret *token *credential *credentials",
    "key": "*key *auth *authorization",
}
_OTHER_LANGUAGES: dict[SecretKind, str] = {
    "password": """
        *passwort* *kennwort* *wachtwoord* *lösenord* *losenord* *passord* *adgangskode* *kodeord*
        *salasana* lykilorð* contraseña* contrasena* contrasenya* contrasinal clave claves senha
        senhas palavra_passe mot_de_passe mots_de_passe mdp phrase_secrète code_secret
        parola_d'ordine parola* parolă parool* hasło hasła hasłem haslo heslo hesla heslem geslo
        lozink* jelszó* jelszav* slaptažod* şifre* sifre* κωδικός κωδικό κωδικο συνθηματικ*
        парол* лозинк* гасло пин_код كلمة_المرور كلمة_مرور كلمة_السر كلمة_سر
        كلمه_المرور كلمه_السر الرقم_السري باسورد رمز_عبور
        گذرواژه پسورد پاس_ورڈ סיסמ* पासवर्ड कूटशब्द পাসওয়ার্ড கடவுச்சொல்
        密码 密碼 口令 通行碼
        パスワード パスフレーズ パスコード 暗証番号 合言葉
        비밀_번호 패스워드 비번 암호 mật_khẩu mat_khau
        kata_sandi* kata_laluan* sandi sandinya passwordnya รหัสผ่าน พาสเวิร์ด nenosiri
        """,
    "token": """
        *geheimnis *zugangsdaten secreto segredo segreto sekret jeton* credenciales credenciais
        credenziali identifiants tokennya tokenı tokeni belirteç* rahasia секрет* токен* توكن
        رمز_الوصول الرمز_السري टोकन 密钥 秘钥 密鑰 秘鑰 金鑰 私钥 私鑰 令牌
        權杖 凭证 憑證 凭据 授权码 授權碼
        トークン シークレット 秘密鍵 토큰 시크릿 비밀_키
        mã_thông_báo mã_bí_mật โทเค็น โทเคน รหัสลับ
        api_schlüssel *zugangsschlüssel *zugriffsschlüssel api_sleutel api_nyckel api_avain
        clé_api clé_d'api clé_d’api clé_secrète clé_privée chave_api chave_de_api chave_da_api
        chave_secreta chiave_api chiave_segreta klucz_api api_klíč api_anahtar* gizli_anahtar*
        api_ключ* ключ_api ключ_доступа секретный_ключ مفتاح_api المفتاح_السري api_कुंजी गुप्त_कुंजी
        api_キー アクセスキー シークレットキー
        api_키 액세스_키 시크릿_키 khóa_api khoá_api khóa_bí_mật
        kunci_api kunci_rahasia คีย์_api
        """,
    "key": """
        *schlüssel sleutel nyckel nøgle nøkkel avain clé clef llave chave chiave cheie klucz klíč
        kulcs anahtar* κλειδί ключ ключа ключом
        مفتاح کلید מפתח कुंजी キー 鍵 khóa khoá kunci คีย์
        """,
}
# These also mean "word", "key point" or "cipher".
_AMBIGUOUS = {"clave", "claves", "parola", "гасло", "κωδικός", "κωδικό", "κωδικο", "암호", "sandi"}
_LONGEST_ENDING = 5


class Noun(NamedTuple):
    """One occurrence in a text of a word that names a secret."""

    start: int
    end: int
    word: str
    kind: SecretKind
    english: bool

    @property
    def ambiguous(self) -> bool:
        """Whether the word is so common in prose that a plain word after it is not a secret."""
        return self.word in _AMBIGUOUS or (self.kind == "token" and not self.english)


@cache
def _vocabulary() -> dict[str, list[tuple[str, str, SecretKind, bool]]]:
    """Group the spellings by their first letters, so that one search rules out a whole group."""
    groups = defaultdict(list)
    for words in _ENGLISH, _OTHER_LANGUAGES:
        for kind, entries in words.items():
            for entry in entries.split():
                for word in {entry.strip("*").replace("_", each) for each in (" ", "-", "_", "")}:
                    groups[word[:3]].append((word, entry, kind, words is _ENGLISH))
    return groups


def find_nouns(lower: str) -> Iterator[Noun]:
    """Yield the words in lower-case text that name a secret. If two overlap, the longer wins."""
    done = 0
    for noun in sorted(_occurrences(lower), key=lambda noun: (noun.start, -noun.end)):
        if noun.end > done:
            done = noun.end
            yield noun


def _occurrences(lower: str) -> Iterator[Noun]:
    for cue in filter(lower.__contains__, _vocabulary()):
        for word, entry, kind, english in _vocabulary()[cue]:
            ends_compound, takes_ending = entry.startswith("*"), entry.endswith("*")
            start = -1
            while (start := lower.find(word, start + 1)) >= 0:
                # Check word boundaries only in cased scripts. Most others omit spaces or attach
                # particles.
                if not ends_compound and word[0].islower() and lower[start - 1 : start].islower():
                    continue
                end = start + len(word)
                limit = min(len(lower), end + _LONGEST_ENDING) if takes_ending else end
                while end < limit and category(lower[end]) in ("Ll", "Lo"):
                    end += 1
                if not (word[-1].islower() and lower[end : end + 1].islower()):
                    yield Noun(start, end, word, kind, english)
