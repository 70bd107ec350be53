"""Reading session logs, whole and damaged."""

import io
import json

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from dsh_agent_memory import SessionLog, find_logs, is_log

HEADER = {"type": "session", "version": 4, "id": "s", "cwd": "/work", "delegationDepth": 0}
END_OF_SEED = {"type": "session/end-seed", "data": {"inherited": True}}


def turn(text, end="completed", during=()):
    content = [{"type": "text", "text": text}]
    prompt = {"id": f"id of {text}", "content": content, "source": {"kind": "user"}}
    return [
        {"type": "turn/start", "data": {}},
        {"type": "user/message", "time": 1_700_000_000_000, "data": prompt},
        {"type": "text-chunks", "texts": ["packed"]},
        *during,
        {"type": "assistant/message", "data": {"message": {"content": content}, "stream": []}},
        {"type": "turn/end", "data": {"reason": {"kind": end}}},
    ]


def move(folder):
    return {"type": "working-directory/change", "data": {"cwd": folder}}


def lines(rows, **header):
    numbered = [HEADER | header, *({"seq": seq} | row for seq, row in enumerate(rows))]
    return [json.dumps(row).encode() + b"\n" for row in numbered]


def read(content):
    problems = []
    file = io.BufferedReader(io.BytesIO(content))
    log = SessionLog(file, len(content), lambda line, error: problems.append((line, error.code)))
    return list(log.turns()), problems


def prompts(turns):
    return [each.turn.user for each in turns]


@pytest.mark.parametrize("line_end", [b"\r", b"\r\n"])
def test_a_log_may_have_any_line_ends(line_end):
    found, problems = read(b"".join(lines(turn("año") + turn("two"))).replace(b"\n", line_end))
    assert (prompts(found), problems) == (["año", "two"], [])


texts = st.text(min_size=1).filter(str.strip)
turns = st.lists(st.tuples(texts, st.sampled_from(["completed", "aborted"])), max_size=4)


@settings(derandomize=True, deadline=None, database=None, max_examples=80)
@given(st.sampled_from([0, 3, 4]), st.lists(turns, max_size=2), turns, st.booleans(), st.data())
def test_a_log_cut_anywhere_gives_its_own_whole_turns(version, seeds, own, compress, data):
    rows = []
    for seed in seeds:
        rows += [row for each in seed for row in turn(*each)] + [END_OF_SEED] * bool(version)
    fork = {"isSeeded": bool(seeds)} if version else {"seedLength": len(rows)}
    inherited = len(rows)
    pieces = lines(rows + [row for each in own for row in turn(*each)], version=version, **fork)
    pieces = list(map(zstandard.compress, pieces)) if compress else pieces
    whole = data.draw(st.integers(1 + inherited, len(pieces)))
    torn = b"".join(pieces[whole : whole + 1])[:-2]
    torn = torn[: data.draw(st.integers(0, len(torn)))]
    ended = own[: (whole - 1 - inherited) // len(turn(""))]

    found, problems = read(b"".join(pieces[:whole]) + torn)
    assert prompts(found) == [text for text, end in ended if end == "completed"]
    assert problems == []


values = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=3,
)


def slots(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from slots(value[key])


@settings(derandomize=True, deadline=None, database=None, max_examples=120)
@given(values, st.data())
def test_a_malformed_turn_costs_no_other(value, data):
    middle = json.loads(json.dumps(turn("middle")))
    holder, key = data.draw(st.sampled_from([slot for row in middle for slot in slots(row)]))
    holder[key] = value
    found, _ = read(b"".join(lines(turn("first") + middle + turn("last"))))
    assert (found[0].turn.user, found[-1].turn.user) == ("first", "last")
    assert all(isinstance(each.turn.id, str) for each in found)


def test_nothing_is_read_past_a_move_to_an_unknown_folder():
    found, problems = read(b"".join(lines([*turn("a"), move(None), *turn("b")])))
    assert (prompts(found), problems) == (["a"], [(7, "damaged_log")])


def test_a_turn_knows_every_folder_that_it_was_in():
    rows = [*turn("a"), *turn("b", during=[move("/x"), move("/y")]), *turn("c")]
    found, _ = read(b"".join(lines([*rows, move("/z"), *turn("d")])))
    assert [sorted(each.folders) for each in found] == [[], ["/x", "/y"], ["/y"], ["/z"]]


def test_a_continued_turn_knows_the_folders_of_the_turn_that_was_cut_off():
    rows = [move("/x"), *turn("a", "max-tokens"), move("/y"), *turn("b"), *turn("c", "max-tokens")]
    found, _ = read(b"".join(lines(rows)))
    assert prompts(found) == ["a\n\nb", "c"]
    assert [sorted(each.folders) for each in found] == [["/x", "/y"], ["/y"]]


def test_a_fork_does_not_continue_the_cut_off_turn_of_its_parent():
    rows = [*turn("a", "max-tokens"), END_OF_SEED, *turn("b", "max-tokens")]
    assert prompts(read(b"".join(lines(rows, isSeeded=True)))[0]) == ["b"]


def test_damage_is_reported_by_line_and_what_came_before_is_kept():
    pieces = lines(turn("a") + turn("b"))
    found, problems = read(b"".join([*pieces[:6], b"{oops\n", *pieces[6:]]))
    assert (prompts(found), problems) == (["a", "b"], [(7, "damaged_log")])
    found, problems = read(b"".join(map(zstandard.compress, pieces)) + b"\0" * 64)
    assert (prompts(found), problems) == (["a", "b"], [(12, "damaged_log")])


@pytest.mark.parametrize("filler", [b"x", b"\n", b'{"type":"x"}\n'])
def test_a_decompression_bomb_is_refused(filler):
    bomb = zstandard.compress(filler * (2**24 // len(filler))) * 16
    found, problems = read(zstandard.compress(b"".join(lines(turn("a")))) + bomb)
    assert (prompts(found), [code for _, code in problems]) == (["a"], ["log_too_large"])


@pytest.mark.parametrize(
    ("header", "code"), [({"version": 5}, "unknown_format"), ({"id": None}, "not_a_log")]
)
def test_an_unknown_header_is_refused(header, code):
    assert read(b"".join(lines(turn("a"), **header))) == ([], [(1, code)])


def test_a_row_that_quotes_a_header_is_no_log():
    assert is_log(io.BufferedReader(io.BytesIO(lines([])[0])))
    quote = json.dumps({"text": json.dumps(HEADER)}).encode()
    assert not is_log(io.BufferedReader(io.BytesIO(quote)))


def test_only_the_highest_version_of_a_session_is_found(tmp_path):
    wanted = ["sessions/p/a/session.v10.jsonl.zstd", "sessions/p/b/session.jsonl"]
    others = ["sessions/p/a/session.v4.jsonl", "sessions/p/b/x.jsonl", "profiles/session.jsonl"]
    for name in wanted + others:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert list(find_logs(tmp_path, pytest.fail)) == [tmp_path / name for name in wanted]


def command(arguments, name="memory"):
    return {"type": "command/run", "data": {"name": name, "args": f" {arguments}"}}


PAUSE, RESUME, FORGET = map(command, ("pause", "resume", "forget"))
RESTART = {"type": "session/end-seed", "data": {}}


@pytest.mark.parametrize(
    ("rows", "kept"),
    [
        ([PAUSE, *turn("b"), RESTART, *turn("c"), RESUME], "az"),
        ([command("PAUSE for a while"), *turn("b"), command("resume later"), RESUME], "az"),
        ([command("pause", name="goal"), *turn("b"), command("forget the port")], "abz"),
        (turn("b", during=[PAUSE, RESUME]), "az"),
        ([PAUSE, *turn("b", during=[RESUME])], "az"),
        ([PAUSE, *turn("b", "max-tokens"), RESUME], "az"),
        ([*turn("b", "max-tokens"), PAUSE, RESUME], "az"),
        ([*turn("b", "max-tokens"), RESTART, PAUSE, RESUME], "abz"),
        ([*turn("b"), FORGET, FORGET], "az"),
        ([*turn("b"), RESTART, *turn(" "), FORGET], "az"),
        ([*turn("b", "aborted"), FORGET], "az"),
        ([*turn("b", "max-tokens"), *turn("c"), FORGET], "az"),
        ([*turn("b", "max-tokens"), *turn("c", "error"), FORGET], "abz"),
        (turn("b", during=[FORGET]), "az"),
    ],
)
def test_the_users_commands_keep_turns_out(rows, kept):
    found, problems = read(b"".join(lines([*turn("a"), *rows, *turn("z")])))
    assert ("".join(prompts(found)), problems) == (kept, [])


def test_nothing_is_read_after_a_damaged_command_which_may_be_a_pause():
    content = b"".join(lines([*turn("a"), PAUSE, *turn("b")])).replace(b'pause"}', b"pa")
    found, problems = read(content)
    assert (prompts(found), problems) == (["a"], [(7, "damaged_log")])
