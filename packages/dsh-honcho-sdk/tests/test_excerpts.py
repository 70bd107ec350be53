"""How a long text is cut, and how the kind of a prompt is told."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dsh_honcho import GAP, estimate_tokens
from dsh_honcho_sdk._text import analysis, cues
from dsh_honcho_sdk._text.excerpts import PASTE, PROMPT, REPLY, excerpt
from dsh_honcho_sdk._text.operations import is_one_off_order

FILLER = "".join(f"Step {n} changes nothing of note in the module.\n" for n in range(60))
LINES = [
    "The ledger is sharded by tenant.",
    "## Findings",
    "Here is the change:",
    "```python\nshard = tenant % 10\n\nreturn shard\n```",
    "```\n\n```",
    "",
    "退款退回原来的卡。",
    "A sentence that goes on. " * 15,
    "Perfect!",
]


def weights_of(query):
    return dict.fromkeys(analysis.terms(query, query=True), 1.0)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.sampled_from(LINES), min_size=1, max_size=30), st.integers(20, 200))
def test_an_excerpt_is_verbatim_small_and_has_balanced_fences(lines, tokens):
    text = "\n".join(lines)
    shown = excerpt(text, tokens, REPLY, weights_of("ledger shard"))
    assert all(line.strip() in text for line in shown.replace(GAP, "\n").splitlines())
    assert estimate_tokens(shown) <= tokens * 1.25 + 10
    assert shown.count("```") % 2 == 0


def test_the_match_and_the_conclusion_are_kept():
    text = f"{FILLER}The ledger has ten shards.\n{FILLER}So the migration is safe to run."
    scores = [float("ledger" in text[start:stop]) for start, stop in analysis.passages(text)]
    shown = excerpt(text, 70, REPLY, weights_of("ledger"), scores)
    assert "The ledger has ten shards." in shown
    assert shown.endswith("So the migration is safe to run.")


def test_a_heading_is_not_left_without_its_text():
    text = f"The cause was a stale cache.\n## What I changed\n{'word ' * 38}\n{FILLER}"
    assert "## What I changed" not in excerpt(text, 25, REPLY)


@pytest.mark.parametrize(
    "message", ["TypeError: x is undefined", "error[E0382]: use of moved value", "fatal: no remote"]
)
def test_the_error_message_of_a_paste_is_kept(message):
    frames = "".join(f"    at handler{n} (src/app/file{n}.js:{n}:7)\n" for n in range(30))
    assert message in excerpt(f"{frames}{message}\n{frames}", 40, PASTE)


@pytest.mark.parametrize(
    ("cue", "yes", "no"),
    [
        (cues.is_routine, "perfect, commit it", "commit hooks fail on Windows paths"),
        (is_one_off_order, "push the release branch", "push notifications don't arrive"),
        (is_one_off_order, "delete whatever is in tmp", "delete the cache, we use S3 now"),
        (is_one_off_order, "清空购物车表", "清空购物车没反应"),
        (is_one_off_order, "kill all failed jobs", "reset tokens expire in a day, not a week"),
        (cues.replaces_it, "too slow, scrap it", "swap the two buttons"),
        (cues.is_routine, "重启后端", "后端的登录接口为什么返回 403"),
        (cues.overrules, "No, keep the old name.", "No module named yaml"),
        (cues.looks_back, "why did we drop Redis?", "Add Redis to the compose file."),
        (cues.looks_back, "¿por qué elegimos Redis?", "agrega Redis al compose"),
        (cues.asks_in_general, "How are emails signed?", "How are our emails signed?"),
        (cues.asks_in_general, "Which bundler is fastest?", "Which bundler got bumped yesterday?"),
        (cues.only_reacts, "sigo viendo el problema", "sigo viendo facturas duplicadas"),
        (cues.announces_change, "We moved off Heroku.", "Heroku is slow today."),
        (cues.resumes_work, "pick up where we left off", "pick a colour"),
    ],
)
def test_a_prompt_is_told_by_its_wording(cue, yes, no):
    assert (cue(yes), cue(no)) == (True, False)


def test_the_cause_outlasts_many_lines_that_match():
    checks = "".join(f"Checked part {n} of the worker: memory is flat.\n" for n in range(20))
    text = f"{checks}## Root cause\nThe cache had no limit.\nTests pass.\nLint is clean."
    assert "The cache had no limit." in excerpt(text, 90, REPLY, weights_of("worker memory"))


@pytest.mark.parametrize(("first", "last"), [("{", "}"), ("do", "end")])
def test_the_end_of_a_block_is_not_shown_without_its_code(first, last):
    code = f"```text\n{first}\n{'field, ' * 25}\n{last}\n```"
    shown = excerpt(f"The ledger returns this:\n{code}\nSo the ledger is fine.", 30, REPLY)
    assert "So the ledger is fine." in shown
    assert "```" not in shown


def test_the_first_line_of_a_block_is_not_shown_for_its_lead_in():
    code = f"```ts\n// ledger.ts\n{'field, ' * 25}\n```"
    shown = excerpt(
        f"The ledger is sharded.\nHere is the file:\n{code}\nIt scales well.", 36, REPLY
    )
    assert shown == "The ledger is sharded. …\nIt scales well."


def test_a_reply_loses_its_narration_and_a_prompt_keeps_the_same_words():
    opening = "Great question! The ledger has ten shards. Now let me check the worker:\n"
    shown = excerpt(opening + FILLER, 80, REPLY, weights_of("ledger"))
    assert shown.startswith(f"{GAP} The ledger has ten shards. {GAP}")
    assert "let me" not in shown
    assert excerpt(f"Let's use Postgres.\n{FILLER}", 40, PROMPT).startswith("Let's use Postgres.")


def test_a_list_item_keeps_its_indentation_after_a_gap():
    text = f"The ledger is fine.\n{FILLER[:470]}\n   - The ledger has ten shards.\n"
    assert "\n   - The ledger has" in excerpt(text, 24, REPLY, weights_of("ledger"))


def test_the_number_of_a_list_item_is_not_shown_without_its_text():
    text = f"The ledger is fine.\n2. {'It goes on and on, ' * 14}and ends.\n"
    assert excerpt(text, 20, REPLY, weights_of("ledger")) == f"The ledger is fine. {GAP}"


def test_what_the_agent_found_outlasts_what_it_asked():
    text = "Is the ledger sharded by tenant or region?\nThe ledger is sharded by tenant alone.\n"
    shown = excerpt(text + FILLER, 16, REPLY, weights_of("ledger sharded"))
    assert shown == f"{GAP} The ledger is sharded by tenant alone. {GAP}"


def test_a_long_sentence_is_cut_between_words():
    text = "Reconciliation overwrites yesterday's settlement adjustments unconditionally"
    for tokens in range(8, 16):
        assert set(excerpt(text, tokens, PROMPT).rstrip(GAP).split()) <= set(text.split())


@pytest.mark.parametrize(
    "finding",
    [
        "承知しました、ポートを8443に変更しました。",
        "了解了，原因是连接池上限只有 8443。",
        "Voy a usar el puerto 8443 porque el 443 está ocupado.",
    ],
)
def test_a_finding_that_starts_like_filler_is_kept(finding):
    assert excerpt(f"{finding}\n{FILLER}", 60, REPLY).startswith(finding)
