"""The tokenizer's handling of languages, and the choice of what is embedded."""

import subprocess
import sys

import pytest

from dsh_honcho_sdk._search.model_files import ModelFiles
from dsh_honcho_sdk._text import analysis, cues, languages, spelling
from dsh_honcho_sdk._text.prose import prose

LOG = "".join(
    f"2026-03-01 10:00:{n:02} INFO worker finished the nightly export\n" for n in range(8)
)
CODE = "```python\n" + "for order in orders if order is not None else fallback\n" * 5 + "```\n"
TABLE = "| Customer name | Billing country |\n" * 8


@pytest.mark.parametrize("language", languages.OTHER_LATIN)
def test_each_language_has_a_stemmer_and_stop_words(language):
    assert analysis.native_term("server", language) not in analysis.terms("server")
    assert not languages.is_stop_word("server", language)


@pytest.mark.parametrize(
    "text",
    [
        "die war log server not",
        "Müller prefers café hours",
        "The MIT licence is in the den, and the van is in Los Angeles.",
        "import os, sys; os.path.join(de, en)",
    ],
)
def test_english_and_code_are_not_taken_for_another_language(text):
    assert not analysis.is_foreign(text)


@pytest.mark.parametrize("text", ["Pinguine füttern", "triển khai máy chủ", "Wo ist der Fehler?"])
def test_function_words_or_accents_show_another_language(text):
    assert analysis.is_foreign(text)


def test_a_text_in_another_language_keeps_its_english_terms():
    stored = analysis.terms("Der Server schreibt das Log nach /usr/bin, mit MIT und retryCount.")
    assert set(analysis.terms("servers log bin MIT retry_count", query=True)) <= set(stored)


@pytest.mark.parametrize(
    "text", ["Vielen Dank!", "merci beaucoup", "sí, vale", "네", "はい", "Спасибо"]
)
def test_small_talk_is_routine_in_any_language(text):
    assert cues.is_routine(text)


def test_english_loads_no_other_language():
    script = """
from dsh_honcho_sdk._search import words
from dsh_honcho_sdk._text import analysis, languages
analysis.terms("The workers die when the log is full.")
print(languages._stop_words.cache_info().currsize, languages._stemmer.cache_info().currsize)
"""
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"0", b"1"]


def test_the_dictionary_is_searched_from_end_to_end():
    assert not any(map(spelling.may_be_mistyped, ["aardvark", "Migrations", "zygotes"]))
    assert all(map(spelling.may_be_mistyped, ["aaaaaaa", "migartions", "zzzzzzz"]))


@pytest.mark.parametrize("pasted", [LOG, CODE, TABLE], ids=["log", "code", "table"])
def test_only_prose_is_kept(pasted):
    text = f"## The **cause**\n{pasted}- See [the guide](https://example.com/a) for `make ship`."
    assert prose(text) == "The cause See [the guide] for make ship."


def test_a_passage_without_prose_has_no_vector_unless_it_is_short(model):
    texts = [LOG, CODE, TABLE, "```sh\nfly deploy\n```", "x = {'retries': 6}; " * 20, "750"]
    vectors = ModelFiles.find(model).load().embed_passages(texts)
    assert [any(vector) for vector in vectors] == [False] * 3 + [True] * 3
    assert {len(vector) for vector in vectors} == {384}
