"""Finding a model's quote of a rule among what the user has typed and pasted."""

import pytest

from dsh_honcho_sdk._text.rules.quotes import find_quote

RULE = "Show me your plan before you write code."
TYPED = [
    "Add this template. Here is the link: @https://example.com/template \n\n{}",
    "Here are the URLs:\nhttps://example.com/a\n\n{}",
    "Read the docs: https://example.com/docs\n{}",
    "## Task\nAdd an export.\n\n## How to work\n- {}",
    "**Goal:** add an export.\n**Process:** {}",
    "Add an export, and follow these rules:\n1. {}",
    "I get this error:\nTypeError: x is undefined\n\nFix it.\n{}\nThanks.",
    "    # Keep the limit\n    limit = 20\n\n{}",
]
PASTED = [
    "Here is the text from the link:\n{}",
    "Here is the link: https://example.com and it says: {}",
    "Can you look at this\n\n## Process\n{}",
    "# Team conventions\n\n{}",
    "## Process\n{}\n\nIs it any good?",
    "Their wiki says to follow these rules:\n1. {}",
    "Here is the log:\nERROR failed\n\n{}\n\nWhat does it mean?",
    "Here is the email:\n\nThe build is slow.\n\n{}",
    "Fix it.\n> ## Process\n> {}",
]


def found(quote, prompt):
    span = find_quote(quote, prompt)
    return span and prompt[slice(*span)]


@pytest.mark.parametrize("prompt", TYPED + PASTED)
def test_a_rule_is_found_beside_links_headings_and_logs_but_not_in_a_paste(prompt):
    assert found(RULE, prompt.format(RULE)) == (RULE if prompt in TYPED else None)


@pytest.mark.parametrize(
    ("quote", "typed"),
    [
        ('Don\'t write "utilize" in docs', "don’t write “utilize” in docs"),
        ('"Keep commits small."', "keep commits small"),
        ("以后提交之前,先跑 pytest.", "以后提交之前，先跑pytest。"),
        ("注释（包括文档）都用中文", "注释(包括文档)都用中文"),
    ],
)
def test_a_quote_may_differ_in_punctuation_and_gives_the_users_own_words(quote, typed):
    assert found(quote, f"OK. {typed}") == typed


@pytest.mark.parametrize("quote", ["safe to force-push here", "It is unsafe to push here", "…"])
def test_other_words_and_parts_of_words_are_no_quote(quote):
    assert found(quote, "It is unsafe to force-push here…") is None
