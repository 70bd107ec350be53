"""What the built-in rules redact, and what they leave alone. Every secret is made up."""

import json

import pytest

from dsh_honcho import Sanitizer
from dsh_honcho._privacy.sanitizer import Clean

clean = Sanitizer().clean
REDACTED = "[REDACTED]"
MIXED = "hunter" + "2x9"
WORD = "sword" + "fish"
RANDOM = "aB3dE6gH9" * 4
LINE = "Qk9" + "aB3+dE6/gH9x" * 5
BEGIN, END = (f"-----{edge} RSA PRIVATE" + " KEY-----" for edge in ("BEGIN", "END"))

# `§` stands for the secret. Here the place alone shows it, even if it is a plain word.
SURE_PLACES = [
    "PGPASSWORD=§ psql -h db",
    "export DB_PASS='§'",
    "DB_PASSWORD_PROD=§",
    "run `API_TOKEN=§` first",
    "$env:API_KEY = '§'",
    '{"api_key": "§", "token_count": 5}',
    '{\\"clientSecret\\":\\"§\\",\\"n\\":1}',
    "db:\n  password: §\n  port: 5432",
    "password: § # rotate",
    "password: |\n  §\nport: 5432",
    "- name: DB_PASSWORD\n  value: §",
    '{"name": "API_TOKEN", "value": "§"}',
    'password = """§"""',
    "aws_secret_access_key = §",
    "spring.datasource.password=§",
    "<password>§</password>",
    '<add key="ApiKey" value="§"/>',
    'password: str = "§"',
    'apiKey := "§"',
    "'password' => '§',",
    'os.environ["API_KEY"] = "§"',
    'connect(user="app", password="§")',
    "deploy --password § --verbose",
    "deploy --api-key=§",
    "curl -s -u admin:§ https://example.com",
    "curl https://example.com \\\n  --user 'admin:§'",
    "mysql -u root -p§ billing",
    "docker login -u ci -p § example.com",
    "sshpass -p '§' ssh host",
    "redis-cli -h cache -a §",
    "sqlcmd -S db -U sa -P § -d billing",
    "echo § | docker login -u ci --password-stdin",
    "DB_PW=§",
    "postgres://app:§@db:5432/billing",
    "redis://:§@cache",
    "app:§@tcp(db:3306)/billing",
    "Server=db;User Id=sa;Password=§;Encrypt=true",
    "https://example.com/?access_token=§&page=2",
    "https://example.com/f?X-Amz-Signature=§&v=1",
    "machine example.com login me password §",
    "//example.com/:_authToken=§",
    "_auth=§",
    "Authorization: Bearer §",
    "-H 'Authorization: Basic §' -v",
    '{"Authorization": "Token §"}',
    "X-Api-Key: §",
    "CACHE_PASSWORD=§",
    "Send Authorization: Bearer § and retry",
    "Send Authorization: Bearer §.",
    "user=app, password=§, host=db",
    "password:\xa0§",
    "**Password:** §",
    "**Password**: `§`",
    "CREATE USER app IDENTIFIED BY '§';",
    "ALTER ROLE app WITH PASSWORD '§';",
    'the password is "§"',
    "İİİ password=§",
    "数据库密码：§",
]
HINTED_PLACES = [
    "the password is §.",
    "The password for the staging db is §, keep it safe",
    "I changed my password to § yesterday",
    "log in with password § please",
    "password: § and the user is app",
    "Password:\n§",
    "user admin, pass §",
    "log in as admin / §",
    "§ is the admin password.",
    "| password | § |",
    'setPassword("§")',
    "密码是§，不要外传",
    "密码：§请保密",
    "password: “§”",
]
TOKEN_PLACES = [
    "use Bearer § here",
    "Authorization: §",
    "my api key is §",
    "STRIPE_KEY=§",
    "npx server --key §",
    "The API key that ops gave me yesterday, §, fails",
    "Here is the token for staging\n\n§",
    "api_key=§ failed: assert '§' == ''",
    "GITHUB_TOKEN_CI=§",
    '{"auth": "§"}',
    "ENV NPM_TOKEN §",
    "https://§@example.com/repo.git",
    "https://example.com/maps?key=§&z=1",
    "https://hooks.slack.com/services/§",
    "https://discord.com/api/webhooks/§",
]
TOKENS = [
    *(
        p + RANDOM
        for p in [
            "ghp_",
            "github_pat_",
            "glpat-",
            "xoxb-",
            "sk-",
            "sk-ant-",
            "sk_live_",
            "hf_",
            "npm_",
        ]
    ),
    *(p + RANDOM for p in ["AIza", "ya29.", "hvs.", "whsec_", "gsk_", "hch-", "123456789:AA"]),
    "sk-" + "a" * 32,
    "AKIA" + "A1" * 8,
    *(f"sk-sp-{RANDOM[:20]}{separator}{RANDOM[:23]}" for separator in ".:|/+~="),
    f"sk-{RANDOM[:8]}.ab.{RANDOM}==",
    f"hf_{RANDOM}_{RANDOM}",
    f"{'3f9a' * 8}.{RANDOM[:16]}",
    f"newvendor_{RANDOM}",
    f"SG.{RANDOM}.{RANDOM}",
    f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}",
]
HARMLESS = [
    "max_tokens=4096, token_count: 5, MAX_TOKEN=8192, token: 5",
    "commit " + "3f9a" * 10 + " and sha256:" + "0c7e" * 16,
    "key: 123e4567-e89b-12d3-a456-426614174000",
    "cache_key=" + "3f9a" * 10,
    "token_hash=" + "3f9a" * 10,
    "def login(token: str, password: SecretStr | None = None) -> Token:",
    "  password: string;",
    "token: Optional[str]",
    'api_key=os.environ["HONCHO_API_KEY"]',
    "token = get_token()",
    "Pass `verbosity=1`, and what you pass to `httpx2.request`.",
    'def peek() -> Token:\n    """Return the next one."""',
    "get_api(token=token).whoami()",
    "credentials: CredentialStore",
    "See [token usage](2026-07-29-token-usage.md).",
    "export API_KEY=sk-your-key-here",
    "const apiKey = process.env.API_KEY;",
    "connect(password=password, token=access_token)",
    "self.password = password",
    "TOKEN=${TOKEN} PASSWORD=$DB_PASSWORD SECRET=$(cat file)",
    "token: ${{ secrets.GITHUB_TOKEN }}",
    'apiKeyEnv = "HONCHO_API_KEY"',
    'api_key = "<your key>"',
    'password = ""',
    "PASSWORD=\nPORT=5432",
    "PWD=/home/me/src2 PRIVATE_KEY=~/.ssh/id_ed25519 password_file=/run/secrets/db1",
    "postgres://app:${PASSWORD}@db/billing",
    "http://localhost:3000/@me and ssh://git@example.com:22/repo",
    "Authorization: Bearer $TOKEN",
    "Authorization: Bearer <token>",
    "Bearer tokens expire after an hour.",
    "The password policy is strict, and the password is stored in Vault.",
    "The password is base64-encoded and the key is ed25519.",
    "The secret: keep practising every day",
    "password: must be at least twelve characters",
    "Use the --password flag, or --token TOKEN.",
    "mysql -u root -p billing; mkdir -p build; docker run -u 1000:1000 app",
    "sorted(rows, key=len); primary_key=True; bypass=cache; all tests pass: 12",
    'eos_token="</s>", tokenizer="cl100k_base"',
    "task-runner-configuration-2024 and sk-learn-compatible-estimators",
    "密码：请联系管理员",
    "fetch(url, {credentials: 'include'}); fetch(url, {credentials: \"same-origin\"})",
    "The token is base64url-encoded. The secret is HMAC-SHA256-signed. The password is AES-256-GCM",
    "The API key is 256-bit, and the password is bcrypt/argon2id-hashed.",
    'print("Token: " + token + " expired"); input("Password: ").strip("x")',
    'password: "Password is required", newPassword: "Enter a new password"',
    "emit('password:reset'); stepId: 'pw:api@88'",
    "API key: Valid",
    "Denied on secret: projects/123456/secrets/db-url/versions/1, API_KEY=api-key:latest",
    "def sign(private_key: Ed25519PrivateKey): ...  # cached token: `get_token()`",
    "GitHub secret: `STAGING_DATABASE_URL`",
    "API_KEY=test-key GITHUB_TOKEN=ghp_" + "your_github_token_here",
    "postgres://app:[YOUR-PASSWORD]@db/billing",
    "API key value: 9f3a...77c1",
    "2025-01-02T10:00:00.1234567Z   API_KEY: \n2025-01-02T10:00:00.2345678Z done",
    "Cache restored from key: node-cache-Linux-x64-npm-" + "3f9a" * 16,
    f"The token belongs to the project with id {RANDOM}",
    f"integrity sha512-{RANDOM} and the request req_{RANDOM}",
    f"The file starts with {BEGIN} and is long.",
    f"-----BEGIN CERTIFICATE-----\n{LINE}\n-----END CERTIFICATE-----",
]


@pytest.mark.parametrize(
    ("template", "secret"),
    [(place, secret) for place in SURE_PLACES for secret in (WORD, MIXED, RANDOM)]
    + [(place, secret) for place in HINTED_PLACES for secret in (MIXED, RANDOM)]
    + [(place, RANDOM) for place in TOKEN_PLACES]
    + [(place, token) for place in ("try §.", "用§吧", '"a\\n§"') for token in TOKENS]
    + [
        ("postgres://app:§@db/billing", "p@ss:w0rd"),
        ("postgres://app:§@db/billing", "pa/ss#1"),
        ("PASSWORD=§ make", "$3cr;t&(x!"),
        ("password=§ ok", "Summer(2024)!"),
        ("client_secret: §", "plain_words_joined"),
        ("§ and then it stops", f"{BEGIN}\n{LINE}\n{LINE[:9]}"),
        ("POSTGRES_PASSWORD=§", "password"),
        ("SECRET_KEY=§", "/" + RANDOM),
        ("API_KEY=§", "123e4567-e89b-12d3-a456-426614174000"),
        ('{"password": "§"}', 'two \\" words'),
        ('password="§', "cut off"),
        ('secret: "§" stays', RANDOM * 100),
        ('password: "§" stays', "two words " * 100),
        ("passphrase: §", "correct horse battery staple"),
        ("secret: >-\n  §\nport: 1", "first line\n  second line"),
        ("密码是§", "8675" + "309"),
        ("The PIN is §.", "48" + "2913"),
        ("CREATE USER app WITH PASSWORD '§';", "plain_words_joined"),
        (f"│ API_KEY {' ' * 40}│ sk-proj- {' ' * 40}│\n│ │ § │\n│ │ § │", RANDOM),
        ('secret = """§""" stays', "first part\n\nsecond part"),
        ("JWT_SECRET=§", "THREE_SHOUTED_WORDS"),
        ("§.Then restart", "ghp_" + RANDOM),
        ("credentials are admin / §", "Summer" + "2031!"),
        ('password = """§\n\nThe rest of the turn stays.', WORD),
        ("Config(api_key='§\n§', on=True)", RANDOM[:9]),
        ("│ API_KEY │ § │\n│         │ § │\n│ PORT    │ 80 │", RANDOM),
        ("'set-cookie': '§'", f"a=1; expires=Fri, 19-Sep-25 02:34:50 GMT; Secure, b={WORD}"),
        ("Cookie: §\nHost: example.com", f"theme=dark; sid={WORD}"),
    ],
)
def test_only_the_secret_is_replaced(template, secret):
    expected = template.replace("§", REDACTED)
    assert clean(template.replace("§", secret)) == Clean(expected, True, False)
    assert clean(expected) == Clean(expected, False, False)


@pytest.mark.parametrize(
    "key",
    [
        f"{BEGIN}\n{LINE}\n{LINE}\nAb==\n{END}",
        f"{BEGIN} {LINE} {LINE} {END}",
        f"{BEGIN}\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,0A\n\n{LINE}\n{LINE[:5]}",
        f"{LINE[-5:]}\n{LINE}\nAb==\n{END}",
        f"{LINE}\n{LINE}\n{END}",
        "MIIEow" + f"IBAAK{LINE}\n{LINE}",
    ],
    ids=["whole", "one line", "no end", "cut in a line", "no start", "body alone"],
)
def test_private_keys_go_whole_and_the_text_around_them_stays(key):
    text = "Here it is:\n{}\nWhy does it fail?"
    assert clean(text.format(key)).text == text.format(REDACTED)
    assert clean(json.dumps(text.format(key))).text == json.dumps(text.format(REDACTED))


@pytest.mark.parametrize("text", HARMLESS)
def test_ordinary_text_is_left_alone(text):
    assert clean(text) == Clean(text, False, False)


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("GH_PAT=§", "GH_PAT=§"),
        ('psk="§"', 'psk="§"'),
        ("API_KEYS=§,§", "API_KEYS=§"),
        ("secrets: ['§', '§']", "secrets: [§]"),
        ('APP_SECRET="two words §"', 'APP_SECRET="§"'),
    ],
)
def test_short_names_plurals_and_phrases_are_redacted(text, left):
    assert clean(text.replace("§", RANDOM)).text == left.replace("§", REDACTED)


@pytest.mark.parametrize(
    "text",
    [
        "secrets: inherit",
        "api_keys = load_keys()",
        "pw = getpass()",
        'FILE_PAT="*.py"',
        "echo $TOKEN | docker login --password-stdin",
    ],
)
def test_their_lookalikes_are_kept(text):
    assert clean(text).text == text


def test_a_secret_between_a_noun_and_its_random_value_is_not_skipped():
    text = "The token for the job that has DB_PASS={} was {}"
    assert clean(text.format(WORD, RANDOM)).text == text.format(REDACTED, REDACTED)


def test_prose_between_a_key_s_header_and_footer_is_kept():
    text = f"It starts with {BEGIN} and we keep it in the vault. It ends with {END}."
    assert clean(text).text == text
