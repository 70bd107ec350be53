"""Normalization, bounds, operator rules, and the properties that hold for any text."""

import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dsh_honcho import Admission, ConfigError, Draft, Part, Sanitizer, Scope
from dsh_honcho._privacy.sanitizer import CUT_MARKER, Clean

clean = Sanitizer().clean
REDACTED = "[REDACTED]"
TOKEN = "ghp_" + "Z7" * 18
BEGIN, END = (f"-----{edge} PRIVATE" + " KEY-----" for edge in ("BEGIN", "END"))
SECRETS = [
    TOKEN,
    f"https://me:{'Z7' * 300}@example.com",
    f"eyJ{'Z7' * 20}.{'Z7' * 20}.{'Z7' * 20}",
    f"{BEGIN}\n{'Z7' * 32}\n{END}",
    'password="Z7 Z7"',
]
FRAGMENTS = [
    *[
        "password",
        "token",
        "API_KEY",
        "--secret",
        "Cookie:",
        "Authorization:",
        "Bearer",
        "curl",
        "-u",
        "://",
        "@",
        "密码",
        "пароль",
        "夜",
    ],
    *[
        "=",
        ":",
        '"',
        "'",
        "\\",
        "(",
        ")",
        "[",
        "]",
        "$",
        "{",
        ".",
        ",",
        ";",
        "|",
        "a1b2c3",
        "word",
        "os.environ",
    ],
    *(" ", " is ", "\n", "\r", "\0", "\ud83d", "\ude00", "e", "\u0301", "\u200d", "🇫"),
    *(REDACTED, TOKEN, BEGIN, END),
]
texts = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=30).map("".join)
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=300)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("cafe\u0301", "café"),
        ("a\r\nb\rc\n", "a\nb\nc\n"),
        ("a \0b", "a b"),
        ("half \ud83d!", "half \ufffd!"),
        ("\ud83d\ude00", "😀"),
        ("", ""),
    ],
)
def test_text_is_normalized(text, expected):
    assert clean(text) == Clean(expected, False, False)


def test_a_long_run_of_marks_is_still_nfc():
    text = "a" + "\u0301\u0323\u0f73" * 200
    assert clean(text).text == unicodedata.normalize("NFC", text)


def test_a_nul_does_not_hide_a_secret():
    assert clean("\0".join(TOKEN)).text == REDACTED


def test_bounds_apply_to_the_normalized_and_redacted_text():
    assert clean("e\u0301" * 5, max_chars=5) == Clean("é" * 5, False, False)
    assert clean(TOKEN, max_chars=10) == Clean(REDACTED, True, False)
    assert clean("记忆体", max_bytes=8) == Clean("记忆", False, True)


@pytest.mark.parametrize("symbol", ["👩\u200d💻", "👍🏽", "🇫🇷", "1\ufe0f\u20e3", REDACTED])
def test_a_cut_splits_no_symbol(symbol):
    for limit in range(40, 64):
        head, tail = clean(symbol * 99, max_chars=limit).text.split(CUT_MARKER)
        assert set(head.split(symbol)) == set(tail.split(symbol)) == {""}
        assert symbol in head
        assert symbol in tail


@pytest.mark.parametrize("lines", [600, 2000, 200_000])
@pytest.mark.parametrize("line", ["INFO the worker finished one more batch of rows\n", "日志" * 25])
@pytest.mark.parametrize("bounds", [{}, {"max_chars": 2000}, {"max_bytes": 2000}])
def test_a_long_text_keeps_both_ends_and_marks_the_cut(lines, line, bounds):
    text = f"Here is the log.\n{line * lines}Never restart that node before noon."
    result = clean(text, **bounds)
    head, tail = result.text.split(CUT_MARKER)
    assert text.startswith(head)
    assert text.endswith(tail)
    assert min(len(head), len(tail)) > 300
    assert (result.redacted, result.truncated) == (False, True)
    assert clean(result.text, **bounds) == Clean(result.text, False, False)


@settings(seeded, max_examples=60)
@given(
    st.sampled_from([2000, 24_000]),
    st.randoms(use_true_random=True),
    st.sampled_from([("password=", "hunter" + "2abc"), *(("", each) for each in SECRETS[::2][:2])]),
)
def test_a_secret_at_any_offset_changes_nothing_but_itself(max_chars, random, named):
    def log():
        # Lengths cluster where the kept part, the searched part and its margin end.
        edges = [0, max_chars // 2, 2 * max_chars, 2 * max_chars + 8192]
        near_edge = max(0, random.choice(edges) + random.randint(-60, 20))
        length = random.choice([near_edge, random.randrange(3 * max_chars + 9000)])
        return ("the job ran well\n" * 5000)[:length]

    name, secret = named
    before, after = f"We bill in euros.\n{log()} {name}", f"\n{log()} Thanks."
    result = clean(before + secret + after, max_chars=max_chars).text
    assert result == clean(before + REDACTED + after, max_chars=max_chars).text
    assert result.startswith("We bill in euros.")
    assert result.endswith("Thanks.")


@pytest.mark.parametrize("footer", [END, ""], ids=["footer", "no footer"])
@pytest.mark.parametrize("lines", [5, 50, 190, 500])
def test_a_private_key_whose_header_is_cut_away_does_not_leak(footer, lines):
    key = f"{BEGIN}\n" + f"{'Z7q' * 21}\n" * lines + f"Z7q=\n{footer}"
    result = clean(f"{'log line. ' * 3000}{key}\nWhy does it fail?", max_chars=500).text
    assert "Z7" not in result
    assert result.endswith("Why does it fail?")


def test_text_survives_padding_that_normalization_removes():
    padding = "\0" * 500_000
    assert clean(f"first{padding}last").text == f"first{CUT_MARKER}last"


@pytest.mark.parametrize("secret", SECRETS, ids=["token", "url", "jwt", "key", "quoted"])
def test_no_part_of_a_secret_survives_a_cut(secret):
    for limit in range(60):
        assert "Z" not in clean(f"see {secret} now", max_chars=limit).text
        assert "Z" not in clean(f"{'. ' * 50}{secret} now", max_chars=32 + limit).text
    # A long secret before it shrinks, which brings the end of the searched part into view.
    for length in range(20, 9000, 193):
        parts = [f"ghp_{'a' * length}", secret, ". " * 9000]
        assert "Z" not in clean(" ".join(parts), max_chars=100).text
        assert "Z" not in clean(" ".join(reversed(parts)), max_chars=100).text


@pytest.mark.timeout(30)
@pytest.mark.parametrize(
    "unit",
    [
        *("a", " ", "\u0301\u0323", "\u0f73", "🇫", "eyJ-", "sk-", "://a:", "curl ", "mysql "),
        *("key=“ ", "key: |\n a ", 'key="""', "key=a.", "key for a "),
        *("密码是", "密码：密", "пароль ", "token a1 ", "ab_", "key='a1\n", TOKEN + ".a."),
        *("token=/", "key=", "key='", "password: ", "pass", "cookie:a", BEGIN, "A" * 20 + "\n"),
    ],
)
def test_a_huge_hostile_paste_is_cut_and_does_not_hang(unit):
    result = clean("private key " + unit * (10_000_000 // len(unit)))
    assert result.truncated
    assert len(result.text) <= 24_000


def test_a_chain_of_secrets_that_reveal_each_other_does_not_take_the_whole_text():
    result = Sanitizer(patterns=[r"(?<=\]),7"]).clean(f"before\n{TOKEN}{',7' * 99}\nafter")
    assert result.text == f"before\n{REDACTED}\nafter"


def test_a_marker_does_not_hide_the_rest_of_a_value():
    assert clean(f"password={REDACTED}x9") == Clean(f"password={REDACTED}", True, False)


@pytest.mark.parametrize("secret", ["Zq7mZq7mZ", "Z?7qm&Z^q7!", "Zq7.m/Zq=7*", "Contraseña2024"])
@pytest.mark.parametrize("bare", ["{} URL-encode it", "请转义{}这个", "Does ({}) work?"])
@pytest.mark.parametrize("order", [1, -1])
def test_a_secret_that_one_side_of_a_turn_names_is_redacted_in_the_other(secret, bare, order):
    texts = [bare, "The password is `{}`."][::order]
    parts = Part("user", texts[0].format(secret)), Part("assistant", texts[1].format(secret))
    receipt = Admission().admit(Draft(Scope("workspace", "human", "project"), "session", parts))
    assert [record.text for record in receipt.records] == [t.format(REDACTED) for t in texts]


def test_a_repeat_is_found_without_the_punctuation_that_followed_the_secret():
    _, reply = Sanitizer().clean_together(["my password is Zq7mZq7mZ!", "Use Zq7mZq7mZ now"])
    assert reply.text == f"Use {REDACTED} now"


def test_a_repeat_is_kept_if_it_is_an_ordinary_word_or_part_of_a_longer_one():
    other = "Use postgres in build xZq7mZq7mZ or Zq7mZq7mZ5."
    named, kept = Sanitizer().clean_together(["password=postgres token=Zq7mZq7mZ", other])
    assert named.text == f"password={REDACTED} token={REDACTED}"
    assert kept == Clean(other, False, False)


def test_literal_secrets_are_always_redacted():
    sanitizer = Sanitizer(secrets=["a.b+c\n", "", "ACT"])
    assert sanitizer.clean("xa.b+cx aXb+c ACT").text == f"x{REDACTED}x aXb+c {REDACTED}"


def test_operator_patterns_add_to_the_rules():
    sanitizer = Sanitizer(patterns=[r"ACME-\d+", "x*", "[A-Z]{8}"])
    assert sanitizer.clean(f"ACME-12 and {TOKEN}") == Clean(
        f"{REDACTED} and {REDACTED}", True, False
    )


def test_an_operator_match_that_ends_beyond_the_searched_part_is_redacted():
    sanitizer = Sanitizer(patterns=["<<[^>]*>>"])
    assert sanitizer.clean(f"see <<{'z ' * 100_000}>> now").text == (
        f"see {REDACTED}{CUT_MARKER}{REDACTED} now"
    )


def test_a_bad_pattern_is_named_by_position_and_not_quoted():
    with pytest.raises(ConfigError, match="pattern 2 ") as caught:
        Sanitizer(patterns=["fine", "(private"])
    assert caught.value.code == "invalid_pattern"
    assert "private" not in str(caught.value)


@pytest.mark.timeout(30)
def test_a_pattern_that_backtracks_fails_closed():
    result = Sanitizer(patterns=["(a|aa)+$"]).clean("a" * 200 + "!")
    assert result == Clean(REDACTED, True, False)


@seeded
@given(texts, st.integers(0, 150), st.integers(0, 300))
def test_any_result_is_valid_bounded_and_final(text, max_chars, max_bytes):
    bounds = {"max_chars": max_chars, "max_bytes": max_bytes}
    result = clean(text, **bounds).text
    assert len(result) <= max_chars
    assert len(result.encode("utf-8")) <= max_bytes
    assert unicodedata.is_normalized("NFC", result)
    assert not {"\0", "\r"} & set(result)
    assert clean(result, **bounds) == Clean(result, False, False)


@seeded
@given(texts, st.sampled_from(SECRETS[:4]), texts)
def test_no_surroundings_hide_a_secret(before, secret, after):
    assert "Z7" not in clean(f"{before} {secret} {after}".replace(TOKEN, f" {TOKEN} ")).text
