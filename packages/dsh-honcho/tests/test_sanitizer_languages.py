"""Secrets that are named or written in languages other than English. Every secret is made up."""

import re

import pytest

from dsh_honcho import Sanitizer
from dsh_honcho._privacy.sanitizer import Clean

clean = Sanitizer().clean
REDACTED = "[REDACTED]"
MIXED = "hunter" + "2x9"
RANDOM = "Zq7vK2" + "mXp9Lr"

PASSWORD_WORDS = """Passwort, Kennwort, Datenbankpasswort, wachtwoord, lösenord, salasana,
    contraseña, CONTRASEÑA, clave, senha, palavra-passe, Mot de passe, mot_de_passe, hasło, heslo,
    jelszó, parolă, ŞİFRE, parola, κωδικός πρόσβασης, пароль, Пароль от базы, كلمة المرور, رمز عبور,
    סיסמה, पासवर्ड, 密码, 資料庫密碼, パスワード, 비밀번호, mật khẩu, kata sandi, รหัสผ่าน"""
TOKEN_WORDS = """API-Schlüssel, clé API, clave secreta, chave de API, jeton d'accès, токен, секрет,
    API-ключ, API anahtarı, مفتاح API, टोकन, 金鑰, 令牌, APIキー, トークン, API 키, 토큰, khóa API,
    kunci API, โทเค็น"""
# `§` stands for the secret.
SENTENCES = [
    "Das Passwort für die Datenbank lautet §.",
    "Ich habe das Passwort auf § geändert",
    "La contraseña del servidor es §, no la compartas",
    "Le mot de passe est « § » pour le moment",
    "A senha do banco é §",
    "La password è §",
    "Het wachtwoord is §",
    "Hasło do bazy to §",
    "пароль от сервера — §",
    "зайди с паролем § и проверь, это срочно",
    "Veritabanı şifresi § olarak ayarlandı",
    "كلمة المرور هي §، شكرا",
    "मेरा पासवर्ड § है",
    "密碼是§，別外傳",
    "把密码改成§然后重启",
    "password是§",
    "パスワードは§です。",
    "パスワードを「§」に変更しました",
    "비밀번호는 §입니다",
    "Mật khẩu của tôi là §",
    "Kata sandinya adalah §",
    "รหัสผ่านคือ§ครับ",
    "Passwort (Staging): §",
]
OTHER_SCRIPTS = [
    *("冬の長い夜2031", "2031冬の長い夜", "Winter冬天2031", "我爱北京天安门", "겨울밤하늘77"),
    *("зимняяночь2031", "ليلةالشتاء2031", "सर्दीकीरात2031", "คืนฤดูหนาว2031", "mùađông2031"),
    *("χειμώνας31", "חורף2031", "ｗｉｎｔｅｒ２０３１", "snow❄️🌙2031", "さくらさくら"),
]
HARMLESS = [
    "Das Passwort ist abgelaufen, und das Passwort wird mit argon2id gehasht.",
    "Passwort: mindestens 12 Zeichen",
    "Contraseña: obligatoria",
    "Puntos clave: rendimiento",
    "La clave es usar utf8mb4 en la tabla",
    "Le mot de passe est stocké dans config2.yaml",
    "parola chiave: ricerca",
    "Пароль хранится в 1Password, а токен — base64url.",
    "подключение: postgres15",
    "密码：至少8位",
    "密码：使用bcrypt加密",
    "密码是8位以上的字符串",
    "密码字段是 `password_hash`",
    "token：有效期24小时",
    "token 数量是 128000",
    "令牌：用于身份验证",
    "パスワードは8文字以上です",
    "パスワード: 必須",
    "トークン数は4096です",
    "비밀번호는 8자 이상이어야 합니다",
    '{"password": "Contraseña", "confirmPassword": "确认密码"}',
    "password: '请输入密码'",
    "OPENAI_API_KEY=你的密钥",
    "postgres://app:你的密码@db-1.example.com/billing or postgres://app:[密码]@db/billing",
    "Mensaje clave: `The schema is in sync`",
    "enclave: sgx2enabled",
]


def assert_redacted(template, secret):
    expected = template.replace("§", REDACTED)
    assert clean(template.replace("§", secret)) == Clean(expected, True, False)
    assert clean(expected) == Clean(expected, False, False)


@pytest.mark.parametrize("word", re.split(r",\s+", f"{PASSWORD_WORDS}, {TOKEN_WORDS}"))
def test_a_label_names_a_secret_in_any_major_language(word):
    for template in "{}: §", "{}\u202f: § ok", "{}：§", "{}=§", '"{}": "§"', "**{}:** `§`":
        assert_redacted(template.format(word), RANDOM)


@pytest.mark.parametrize("sentence", SENTENCES)
def test_a_sentence_loses_only_its_secret(sentence):
    for secret in MIXED, RANDOM, "8675" + "309":
        assert_redacted(sentence, secret)


@pytest.mark.parametrize("secret", OTHER_SCRIPTS)
def test_a_password_may_be_in_any_script(secret):
    for template in "password: §", "DB_PASS=§ make", 'пароль = "§"', "密码：§\n端口：5432":
        assert_redacted(template, secret)


@pytest.mark.parametrize(
    "template", ["パスワードは§です", "the password is §.", "password: § for now", "secret: §"]
)
def test_a_value_in_another_script_is_told_from_its_sentence(template):
    assert_redacted(template, OTHER_SCRIPTS[0])


@pytest.mark.parametrize("text", HARMLESS)
def test_talk_about_secrets_is_left_alone(text):
    assert clean(text) == Clean(text, False, False)
