"""The memory tools under DSH's policy, timeouts and cancellation."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from support.dsh import Reply, wait_for

pytestmark = pytest.mark.core


def test_a_note_is_found_by_another_session_through_a_nested_call(dsh, project):
    record = ("memory_record", {"note": "Releases are cut on Tuesdays."})
    assert "source_id" in dsh.say(dsh.session(project), "Go.", Reply(call=record)).tool_results
    found = dsh.drive(
        "call",
        dsh.session(project),
        tool="nest",
        args={"name": "memory_search", "arguments": {"query": "releases"}},
    )
    assert found["value"]["nested"]["items"][0]["text"] == "Releases are cut on Tuesdays."


def test_unknown_arguments_are_refused(dsh, project):
    result = dsh.call(dsh.session(project), "memory_search", query="x", project="another")
    assert result["isError"]
    assert "project" in result["content"][0]["text"]


def test_a_policy_denial_stops_the_write(shared, dsh, project):
    dsh.drive("deny", tool="memory_record")
    try:
        record = ("memory_record", {"note": "A forbidden note."})
        turn = dsh.say(dsh.session(project), "Go.", Reply(call=record))
    finally:
        dsh.drive("deny")
    assert "Policy forbids it." in turn.tool_results
    assert [role for role, _ in wait_for(lambda: shared.stored(project))] == ["assistant", "user"]


def test_a_slow_tool_stalls_nobody_and_stops_when_dsh_says(site):
    project = site.project()
    with site.dsh(rows=[site.row("slow_worker.py")]) as dsh, ThreadPoolExecutor() as pool:
        session = dsh.session(project)
        search = Reply(call=("memory_search", {"query": "stuck"}))
        stuck = pool.submit(dsh.say, session, "An aborted word on kestrels.", search)
        wait_for((site.root / "stuck.started").exists)
        dsh.say(dsh.session(project), "Kestrels nest in the barn.")
        assert "barn" in dsh.say(dsh.session(project), "Where do kestrels nest?").related

        dsh.drive("cancel", session)
        assert stuck.result().end == "aborted"
        wait_for((site.root / "stuck.cancelled").exists)
        assert "aborted" not in dsh.say(dsh.session(project), "A word on kestrels?").block

        def times_out_in_the_provider():
            """On a busy machine, a call may time out before the worker has begun it."""
            late = dsh.call(session, "memory_recall", question="late")
            assert late["isError"]
            assert "timed out" in late["content"][0]["text"]
            return (site.root / "late.started").exists()

        wait_for(times_out_in_the_provider)
        wait_for((site.root / "late.cancelled").exists)
