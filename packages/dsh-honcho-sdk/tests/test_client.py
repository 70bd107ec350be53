"""What is sent to Honcho, and what never is."""

import logging
from email.utils import formatdate
from time import time

import pytest

from dsh_honcho import ConfigError, DshHonchoError, name_key
from dsh_honcho_sdk._honcho.client import Client
from dsh_honcho_sdk._honcho.errors import HonchoError
from dsh_honcho_sdk.admin import Admin
from dsh_honcho_sdk.testing import Fault, StandInHoncho

SESSION = f"dsh_{name_key('earlier')}"


@pytest.fixture
async def client(honcho):
    client = Client(honcho.url, "dsh", honcho.key, timeout=10)
    yield client
    await client.close()


async def failure(client, **options):
    with pytest.raises(HonchoError) as caught:
        await client.request("POST", "peers/list", {}, **options)
    return caught.value


async def deliver(project, *texts, **draft):
    """Write notes and flush. Give what is still pending, and the status."""
    await project.note(*texts, **draft)
    return await Admin(project.provider).deliveries.flush(), await project.provider.status(
        project.scope
    )


async def test_a_missing_key_fails_start_up_but_not_local_commands(connect):
    with pytest.raises(ConfigError, match="MY_KEY"):
        async with connect(api_key_env="MY_KEY"):
            pass
    async with connect(api_key_env="MY_KEY", background=False) as project:
        assert await Admin(project.provider).deliveries.undelivered() == []


async def test_the_key_comes_from_the_named_variable_and_start_up_is_silent(connect, honcho):
    async with connect(api_key_env="MY_KEY", environ={"MY_KEY": honcho.key}) as project:
        await project.provider.status(project.scope)
        assert honcho.requests == []
        assert (await deliver(project, "Ship on Fridays."))[0] == 0


def test_plain_http_is_for_loopback_or_on_request(honcho_settings):
    with pytest.raises((ValueError, DshHonchoError), match="plain http"):
        honcho_settings(base_url="http://honcho.invalid")
    assert honcho_settings(base_url="http://honcho.invalid", allow_insecure_http=True).base_url


@pytest.mark.parametrize("status", [301, 302, 307, 308])
async def test_a_redirect_is_not_followed(client, honcho, status):
    with StandInHoncho() as other:
        honcho.fault = lambda request: Fault.status(status, location=other.url + request.path)
        assert (await failure(client)).code == "honcho_redirected"
        assert other.requests == []


async def test_a_hung_request_meets_its_deadline_and_may_commit_late(client, honcho):
    honcho.fault = lambda _: Fault.hang()
    error = await failure(client, timeout=0.1)
    assert (error.code, error.may_commit_late) == ("honcho_timeout", True)


async def test_a_refused_connection_cannot_commit(client, honcho):
    honcho.stop()
    error = await failure(client)
    assert (error.code, error.may_commit_late) == ("honcho_unreachable", False)


async def test_retry_after_is_seconds_or_a_date_and_is_bounded(client, honcho):
    in_100 = formatdate(time() + 100, usegmt=True)
    for header, seconds in {"7": 7, in_100: 100, "9" * 30: 3600, "-1": 0, "nan": 0, "x": 0}.items():
        honcho.fault = lambda _, header=header: Fault.status(429, retry_after=header)
        assert (await failure(client)).retry_after == pytest.approx(seconds, rel=0.3)


async def test_an_error_body_and_the_key_are_never_repeated(connect, honcho, caplog, tmp_path):
    caplog.set_level(logging.DEBUG)
    honcho.fault = lambda _: Fault.status(401, detail=f"echoed {honcho.key}")
    async with connect() as project:
        _, status = await deliver(project, "Ship on Fridays.")
        undelivered = await Admin(project.provider).deliveries.undelivered()
        said = f"{status} {undelivered} {caplog.text}".encode()
    said += b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert status.last_error_code == "honcho_unauthorized"
    assert b"echoed" not in said
    assert honcho.key.encode() not in said


async def test_a_turn_is_one_request_of_two_messages_that_hold_only_text(connect, honcho):
    async with connect() as project:
        await deliver(project, "Opens the session.")
        await deliver(project, "Opens a lease, after which a turn needs no stamp.")
        honcho.requests.clear()
        record = await project.turn("Which port?", "Port 8443.")
        await Admin(project.provider).deliveries.flush()
    (request,) = honcho.requests
    sent = request.body["messages"]
    assert request.ids["session"] == SESSION
    assert [(one["peer_id"], one["metadata"]["role"], one["content"]) for one in sent] == [
        ("user", "user", "Which port?"),
        ("assistant", "assistant", "Port 8443."),
    ]
    shared = {"human_peer_id": "user", "project_id": "billing", "dsh_session_id": "earlier"}
    for one in sent:
        assert one["metadata"].items() >= (shared | {"delivery_id": record.delivery_id}).items()
    assert len({one["metadata"]["fingerprint"] for one in sent}) == 2


@pytest.mark.parametrize("observed", [False, True])
async def test_assistant_observation_holds(connect, honcho, observed):
    async with connect(assistant_observation=observed) as project:
        await project.turn("Which port?", "Port 8443.")
        await Admin(project.provider).deliveries.flush()
    space = honcho.workspaces["dsh"]
    assert space.sessions[SESSION].peers["assistant"]["observe_me"] is observed
    assert [one["peer_id"] for one in space.observed] == ["user"] + ["assistant"] * observed


async def test_a_missing_workspace_is_created_only_on_request(connect, honcho):
    honcho.workspaces.clear()
    async with connect() as project:
        pending, status = await deliver(project, "Ship on Fridays.")
    assert (pending, status.last_error_code, honcho.workspaces) == (1, "workspace_unverified", {})
    async with connect(workspace_auto_create=True) as project:
        assert await Admin(project.provider).deliveries.flush() == 0


async def test_with_a_workspace_key_a_peer_proves_the_workspace(connect, honcho):
    with StandInHoncho(["dsh"], key=honcho.key, admin=False) as narrow:
        async with connect(base_url=narrow.url) as project:
            pending, status = await deliver(project, "Ship on Fridays.")
            assert pending == 1
            assert "at least one peer" in status.next_step
            narrow.workspaces["dsh"].peer("someone")
            assert await Admin(project.provider).deliveries.flush() == 0


async def test_peers_are_created_only_on_request(connect, honcho):
    space = honcho.workspaces["dsh"]
    space.peer("user")
    async with connect(peer_auto_create=False) as project:
        pending, status = await deliver(project, "Ship on Fridays.")
        assert (pending, status.last_error_code, set(space.peers)) == (1, "peer_missing", {"user"})
        space.peer("assistant")
        assert await Admin(project.provider).deliveries.flush() == 0


async def test_only_sessions_made_beforehand_are_used_without_auto_create(connect, honcho):
    space = honcho.workspaces["dsh"]
    space.session(SESSION).metadata = {"owner": "operations"}
    async with connect(session_auto_create=False) as project:
        await project.note("Has no session yet.", session="other")
        pending, status = await deliver(project, "Has a session.")
        assert (pending, status.circuit, set(space.sessions)) == (1, "closed", {SESSION})
        assert status.last_error_code == "session_missing"
        assert space.sessions[SESSION].metadata["owner"] == "operations"
        (waiting,) = await Admin(project.provider).deliveries.undelivered()
        space.session(waiting.honcho_session)
        assert await Admin(project.provider).deliveries.flush() == 0


async def test_a_session_id_that_is_reused_never_mixes_scopes(connect, honcho, project_of):
    for machine, names in {
        "laptop": ["billing", "shop"],
        "desk": ["docs", "shop", "billing"],
    }.items():
        async with connect(machine, background=False) as project:
            for name in names:
                await project_of(project.provider, name).note(name, session="main")
            assert await Admin(project.provider).deliveries.flush() == 0
    sessions = honcho.workspaces["dsh"].sessions
    held = {id_: [one["content"] for one in session.messages] for id_, session in sessions.items()}
    assert held.pop(f"dsh_{name_key('main')}") == ["billing", "billing"]
    assert sorted(held.values()) == [["docs"], ["shop", "shop"]]


async def test_long_and_chinese_session_names_get_valid_stable_distinct_ids(connect, honcho):
    names = ["n" * 149 + "a", "n" * 149 + "b", "项目甲", "项目乙"]
    for machine in ("laptop", "desk"):
        async with connect(machine) as project:
            for name in names:
                assert (await deliver(project, name, session=name))[0] == 0
    sessions = honcho.workspaces["dsh"].sessions
    assert [len(session.messages) for session in sessions.values()] == [2] * 4
    assert all(len(id_) <= 100 and id_.replace("_", "").isalnum() for id_ in sessions)
