"""Aliases, classes and the event log, at admission."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dsh_honcho import Admission, Draft, EventLog, Identity, Part, Scope, StorageError


def admit(human="user", observer=None, author=None, **identity):
    events, seen = EventLog(), []
    events.subscribe(seen.append)
    part = Part("note", "Private words.", created_by_peer=author)
    draft = Draft(Scope("w", human, "p"), "s", (part,), key="k", observer=observer)
    (record,) = Admission(Identity(**identity), events=events).admit(draft).records
    assert "Private" not in str(seen)
    return record, [(e["field"], e["original"], e["resolved"], e["class"]) for e in seen]


def test_each_field_is_resolved_before_the_ids_are_made():
    record, events = admit("me", "bot", "me", aliases={"me": "user", "bot": "assistant"})
    plain, none = admit()
    assert (record.source_id, record.delivery_id) == (plain.source_id, plain.delivery_id)
    assert (record.observer, record.created_by_peer) == ("assistant", "user")
    assert none == []
    assert events == [
        ("observer", "bot", "assistant", "known_agent"),
        ("observed", "me", "user", "canonical_user"),
        ("created_by_peer", "me", "user", "canonical_user"),
    ]


@pytest.mark.parametrize("aliases", [{"a": "b", "b": "a"}, {"a": "b", "b": "c"}])
def test_resolution_is_one_hop(aliases):
    record, _ = admit("a", user="a", aliases=aliases)
    assert (record.scope.human, record.created_by_peer) == ("b", "b")


def test_only_a_roster_makes_strays_and_they_are_admitted():
    assert admit(author="stray")[1] == []
    assert Identity().classify("stray") == "undeclared_roster"
    record, events = admit(author="stray", agents=["planner"])
    assert record.created_by_peer == "stray"
    assert events == [("created_by_peer", "stray", "stray", "unexpected")]
    assert admit("planner", "planner", "planner", agents=["planner"])[1] == []


def test_a_roster_in_one_string_is_refused():
    with pytest.raises(TypeError, match="collection"):
        Identity(agents="planner")


@settings(derandomize=True, database=None, deadline=None)
@given(st.dictionaries(st.sampled_from("abcde"), st.sampled_from("abcde")))
def test_folding_twice_is_folding_once(pairs):
    identity = Identity("a", "b", aliases=pairs)
    folds = identity.folds()
    assert folds.items() <= pairs.items()
    assert not folds.keys() & {*folds.values(), identity.user, identity.assistant}


def test_the_log_is_bounded_and_outlasts_a_bad_listener(tmp_path):
    log, seen = EventLog(tmp_path / "state"), []
    log.subscribe(lambda event: 1 / 0)
    stop = log.subscribe(seen.append)
    log.emit("first", {})
    stop()
    stop()
    assert seen == log.read()
    for number in range(1000):
        log.emit("filler", {"number": number, "peer": "p" * 1000})
    numbers = [event["number"] for event in EventLog(tmp_path / "state").read()]
    assert 200 < len(numbers) < 500
    assert numbers == list(range(1000 - len(numbers), 1000))


def test_a_torn_line_is_skipped_and_an_unknown_format_refused(tmp_path):
    file = tmp_path / "agent_events.jsonl"
    file.write_bytes(b'{"format": 1, "ti')
    assert EventLog(tmp_path).read() == []
    file.write_bytes(b'{"format": 2}\n')
    with pytest.raises(StorageError, match="format"):
        EventLog(tmp_path).read()
