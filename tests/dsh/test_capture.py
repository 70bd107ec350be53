"""What real DSH turns leave in memory."""

import subprocess

import pytest

from support.dsh import OLD_DSH, Reply, Turn, wait_for

PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
)


def stored_before_last_turn(shared, dsh, project):
    """Captures keep their order, so once a later turn is stored, nothing more can come."""
    dsh.say(dsh.session(project), "Last turn.", Reply("Last reply."))
    last = [("assistant", "Last reply."), ("user", "Last turn.")]
    wait_for(lambda: last[0] in shared.stored(project))
    return [row for row in shared.stored(project) if row not in last]


@pytest.mark.core
def test_only_the_prompt_and_the_final_reply_are_kept(shared, dsh, project):
    search = ("memory_search", {"query": "tool argument"})
    turn = dsh.say(
        dsh.session(project),
        "Billing runs on Postgres 16.",
        Reply("Interim text.", reasoning="First thought.", call=search),
        Reply("Postgres it is.", reasoning="Second thought."),
    )
    assert "items" in turn.tool_results
    assert stored_before_last_turn(shared, dsh, project) == [
        ("assistant", "Postgres it is."),
        ("user", "Billing runs on Postgres 16."),
    ]


@pytest.mark.core
def test_a_failed_turn_is_not_kept(shared, dsh, project):
    session = dsh.session(project)
    assert dsh.say(session, "This one fails.", Reply(status=400)).end == "error"
    dsh.say(session, "This one works.")
    assert stored_before_last_turn(shared, dsh, project) == [
        ("assistant", "Noted."),
        ("user", "This one works."),
    ]


@pytest.mark.core
def test_the_model_cannot_record_what_the_user_keeps_out_of_memory(shared, dsh, project):
    session = dsh.session(project)
    record = Reply(call=("memory_record", {"note": "Moving to Initech."}))
    dsh.say(session, "Don't remember this, but I join Initech.", Reply("Well", cut_off=True))
    assert "not to be remembered" in dsh.say(session, "continue", record).tool_results
    assert "not to be remembered" in dsh.say(session, "别记住：Initech", record).tool_results
    dsh.say(session, "I am moving. <private>Initech</private>", record, Reply("Enjoy Initech."))
    assert stored_before_last_turn(shared, dsh, project) == [
        ("assistant", "Enjoy [REDACTED]."),
        ("note", "Moving to [REDACTED]."),
        ("user", "I am moving."),
    ]
    assert not shared.on_disk("Initech")
    assert "Problem" not in dsh.command(session)["text"]


@pytest.mark.core
def test_a_scheduled_wake_up_is_not_the_user_speaking(shared, dsh, project):
    dsh.say(dsh.session(project), "The nightly build uses ninja.")
    source = {"kind": "plugin", "plugin": "schedule"} if OLD_DSH else {"kind": "schedule"}
    turn = dsh.say(dsh.session(project), "Check the nightly build.", Reply("Done."), source=source)
    assert (turn.end, turn.block) == ("completed", "")
    assert stored_before_last_turn(shared, dsh, project) == [
        ("assistant", "Noted."),
        ("user", "The nightly build uses ninja."),
    ]


@pytest.mark.core
def test_a_session_without_a_folder_belongs_to_that_of_dsh(shared, dsh):
    dsh.drive("create", "no-folder")
    assert not dsh.call("no-folder", "memory_record", note="It has no folder.")["isError"]
    assert shared.stored(shared.project("start")) == [("note", "It has no folder.")]


def test_a_goal_round_is_not_the_user_speaking(shared, dsh, project):
    session = dsh.session(project)
    assert dsh.command(session, "/goal Paint the shed")["kind"] == "success"
    wait_for(lambda: len(dsh.model.requests[session]) > 1)
    dsh.command(session, "/goal clear")
    assert Turn(dsh.drive("events", session)).end == "completed"
    assert stored_before_last_turn(shared, dsh, project) == []


def test_an_attachment_is_not_kept(shared, dsh, project):
    turn = dsh.say(
        dsh.session(project), "This is our logo.", image={"name": "heron.png", "base64": PIXEL}
    )
    assert "heron.png" in str(turn.events)
    assert stored_before_last_turn(shared, dsh, project) == [
        ("assistant", "Noted."),
        ("user", "This is our logo."),
    ]
    assert not shared.on_disk("heron")


def test_a_subagent_neither_teaches_nor_recalls(shared, dsh, project):
    dsh.say(dsh.session(project), "I prefer spaces to tabs.", Reply("Spaces."))
    parent = dsh.session(project)
    before = {parent, *dsh.model.requests}
    task = ("subagent", {"description": "style", "prompt": "I prefer tabs"})
    dsh.say(parent, "Delegate it.", Reply(call=task), Reply("Delegated."))
    (child,) = wait_for(lambda: set(dsh.model.requests) - before)
    wait_for(lambda: any(e["type"] == "turn/end" for e in dsh.drive("events", child)))
    assert not any("spaces" in text for text in dsh.model.received(child))
    kept = stored_before_last_turn(shared, dsh, project)
    assert [text for role, text in kept if role == "user"] == [
        "Delegate it.",
        "I prefer spaces to tabs.",
    ]
    assert len(kept) == 4


@pytest.mark.core
def test_a_fork_is_a_root_and_repeats_nothing(shared, dsh, project):
    parent = dsh.session(project)
    dsh.say(parent, "Invoices are numbered yearly.", Reply("Yearly."))
    dsh.drive("fork", parent, child=f"{parent}-fork")
    turn = dsh.say(f"{parent}-fork", "How are invoices numbered?", Reply("As you said."))
    assert turn.block == ""
    assert [text for _, text in stored_before_last_turn(shared, dsh, project)] == [
        "As you said.",
        "Yearly.",
        "How are invoices numbered?",
        "Invoices are numbered yearly.",
    ]


def test_recall_and_compaction_never_feed_back(shared, dsh, project):
    dsh.say(dsh.session(project), "The staging host is called osprey.")
    session = dsh.session(project)
    prompts = [f"What is the staging host called? ({n})" for n in range(20)]
    search = Reply(call=("memory_search", {"query": "staging host"}))
    blocks = [dsh.say(session, prompt, search, Reply("Found.")).block for prompt in prompts[:10]]
    dsh.model.script(session, Reply("A summary of the talk."))
    assert dsh.command(session, "/compact")["kind"] == "success"
    blocks += [dsh.say(session, prompt, Reply("Found.")).block for prompt in prompts[10:]]

    assert [n for n, block in enumerate(blocks) if "osprey" in block] == [0, 10]
    kept = {text for _, text in stored_before_last_turn(shared, dsh, project)}
    assert kept == {"The staging host is called osprey.", "Noted.", "Found.", *prompts}


@pytest.mark.core
def test_half_an_emoji_is_replaced_and_later_turns_flow(shared, dsh, project):
    session = dsh.session(project)
    assert dsh.say(session, "The mascot \ud83d is an owl \U0001f989\0.").end == "completed"
    assert not dsh.call(session, "memory_record", note="The \ud83d motto is hoot.")["isError"]
    assert dsh.call(session, "memory_search", query="motto \ud83d")["value"]["items"]
    block = dsh.say(dsh.session(project), "What is the mascot \ud83d?").related
    assert "The mascot \ufffd is an owl \U0001f989" in block


def test_an_excluded_project_leaves_no_trace_and_trees_stay_clean(shared, dsh, project):
    client = shared.project("client")
    for folder in (client, project):
        subprocess.run(["git", "init", "-q", folder], check=True)
    session = dsh.session(client)
    assert dsh.say(session, "The client's codename is marmalade.").end == "completed"
    assert dsh.call(session, "memory_record", note="marmalade")["isError"]
    assert "excludes this folder" in dsh.command(session)["text"]

    assert stored_before_last_turn(shared, dsh, project) == []
    assert not shared.on_disk("marmalade")
    for folder in (client, project):
        assert subprocess.check_output(["git", "-C", folder, "status", "--porcelain"]) == b""


def test_a_session_that_moves_into_an_excluded_folder_stops_remembering(shared, dsh, project):
    session = dsh.session(project)
    dsh.drive("move", session, cwd=str(shared.project("client")))
    dsh.say(session, "Said at the client's.")
    dsh.drive("move", session, cwd=str(shared.project()))
    dsh.say(session, "Said elsewhere.")
    assert stored_before_last_turn(shared, dsh, project) == [
        ("assistant", "Noted."),
        ("user", "Said elsewhere."),
    ]
