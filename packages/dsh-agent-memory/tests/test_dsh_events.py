"""What counts as the human's turn among DSH's events."""

from datetime import UTC, datetime

import pytest

from dsh_agent_memory import Turn, completed_turns, is_root, prompt_of, recall_message, texts_of

NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)
CALL = {"type": "tool-call", "id": "c", "name": "memory_search", "arguments": "{}"}
MACHINE_KINDS = ["plugin", "runtime-context", "compact-checkpoint", "goal", "schedule", "new-kind"]


def text(words):
    return {"type": "text", "text": words}


def event(kind, data, **fields):
    return {"type": kind, "time": NOON.timestamp() * 1000, "data": data, **fields}


def said(words, *more, kind="user", op="append"):
    message = {"id": words, "role": "user", "content": [text(words), *more]}
    return event("user/message", message | {"source": {"kind": kind}}, surfaceOp=op)


def replied(*blocks):
    return event("assistant/message", {"message": {"role": "assistant", "content": blocks}})


def turn(*events, end="completed"):
    return [event("turn/start", {}), *events, event("turn/end", {"reason": {"kind": end}})]


def test_a_turn_is_the_direct_text_and_the_final_reply():
    events = turn(
        event("user/message", recall_message("an old memory", 4)),
        said("use pnpm", {"type": "image", "text": "an attachment"}),
        replied(text("looking"), CALL),
        event("tool/result", {"message": {"content": [text("a memory-tool result")]}}),
        said("a summary", op={"op": "replace"}),
        said("and pin it"),
        {"type": "text-chunks"},
        replied({"type": "reasoning", "text": "hmm"}, text("Done.")),
    )
    assert list(completed_turns(events)) == [
        Turn("use pnpm", "use pnpm\n\nand pin it", "Done.", NOON)
    ]


@pytest.mark.parametrize("kind", MACHINE_KINDS)
def test_machine_chatter_is_never_the_humans_words(kind):
    chatter = said("I prefer tabs", kind=kind)
    events = turn(chatter, replied(text("Awake."))) + turn(
        chatter, said("hi"), replied(text("Hi."))
    )
    assert [(each.user, each.assistant) for each in completed_turns(events)] == [("hi", "Hi.")]
    assert prompt_of([chatter["data"]]) == ""


@pytest.mark.parametrize("end", ["error", "aborted", "interrupted", None])
def test_an_unfinished_turn_leaves_nothing_behind(end):
    broken = turn(said("lost"), replied(text("Half")), end=end)
    events = (broken if end else broken[:-1]) + turn(said("kept"), replied(text("Whole.")))
    assert [(each.user, each.assistant) for each in completed_turns(events)] == [("kept", "Whole.")]


def cut_off(words):
    return turn(said(words), replied(text(words.upper())), end="max-tokens")


def test_cut_off_turns_join_the_turn_that_completes_them():
    (only,) = completed_turns(cut_off("a") + cut_off("b") + turn(said("c"), replied(text("C"))))
    assert (only.id, only.user, only.assistant) == ("c", "a\n\nb\n\nc", "A\n\nB\n\nC")
    assert only.without({"c"}) == only
    assert (only.without({"a"}).id, only.without({"a"}).user) == ("c", "b\n\nc")
    assert only.without({"b"}) == Turn("c", "c", "C", NOON)


@pytest.mark.parametrize(
    "following",
    [
        [],
        turn(said("lost"), end="error"),
        turn(said("lost"), end="aborted")[:-1],
        turn(said("lost", kind="schedule"), replied(text("Awake."))),
    ],
)
def test_a_cut_off_turn_that_is_not_continued_is_kept_alone(following):
    later = turn(said("later")) if following else []
    first, *rest = completed_turns(cut_off("a") + following + later)
    assert first == Turn("a", "a", "A", NOON)
    assert [each.user for each in rest] == (["later"] if later else [])


def test_interim_text_is_not_a_final_reply():
    (only,) = completed_turns(turn(said("go"), replied(text("First.")), replied(text("Now"), CALL)))
    assert only.assistant == ""


@pytest.mark.parametrize(
    ("header", "root"),
    [
        ({}, True),
        ({"delegationDepth": 0, "parentSession": "forked-from"}, True),
        ({"delegationDepth": 1}, False),
        ({"origin": "subagent"}, False),
    ],
)
def test_forks_are_roots_and_subagents_are_not(header, root):
    assert is_root(header) is root


@pytest.mark.parametrize(
    ("version", "source"),
    [
        (0, {"kind": "plugin", "plugin": "deepseek-honcho", "form": "recall"}),
        (3, {"kind": "plugin", "plugin": "deepseek-honcho", "form": "recall"}),
        (4, {"kind": "plugin:deepseek-honcho", "form": "recall"}),
    ],
)
def test_recall_has_the_provenance_that_the_host_accepts(version, source):
    message = recall_message("block", version)
    assert message.pop("id") != recall_message("block", version)["id"]
    assert message == {"role": "user", "content": [text("block")], "source": source}


def test_context_is_the_conversation_without_tool_output():
    messages = [
        recall_message("block", 4),
        {"role": "user", "content": [text("cwd")], "source": {"kind": "runtime-context"}},
        said("prompt")["data"],
        {"role": "assistant", "content": [text("reply"), CALL]},
        {"role": "tool", "content": [text("output")]},
    ]
    assert texts_of(messages) == ["block", "prompt", "reply"]
