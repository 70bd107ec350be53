"""The stand-in has Honcho's traps, and its faults do what they say, over real HTTP."""

import json
import time
import uuid
from contextlib import closing
from http.client import HTTPConnection
from types import SimpleNamespace

import pytest

from dsh_honcho_sdk.testing import Fault, StandInHoncho

KEY = "k" * 8


class Client:
    """Talks to one new workspace. Paths that start with a slash lie outside it."""

    def __init__(self, url, key=None, workspace=None):
        self.host, self.key = url.removeprefix("http://"), key
        self.workspace = workspace or f"synthetic_{uuid.uuid4().hex}"

    def send(self, method, path, body=None, timeout=30):
        if not path.startswith("/"):
            path = f"/v3/workspaces/{self.workspace}/{path}".rstrip("/")
        headers = {"Content-Type": "application/json"}
        if self.key:
            headers["Authorization"] = f"Bearer {self.key}"
        with closing(HTTPConnection(self.host, timeout=timeout)) as connection:
            connection.request(method, path, None if body is None else json.dumps(body), headers)
            reply = connection.getresponse()
            body = json.loads(reply.read() or "null")
        return SimpleNamespace(status=reply.status, headers=reply.headers, body=body)

    def post(self, path, **body):
        return self.send("POST", path, body)

    def add(self, *messages, session="s", timeout=30):
        body = {"messages": list(messages)}
        return self.send("POST", f"sessions/{session}/messages", body, timeout)

    def ids(self, path, **body):
        return [item["id"] for item in self.post(path, **body).body["items"]]

    def texts(self, query="", **body):
        page = self.post(f"sessions/s/messages/list{query}", **body).body
        return [item["content"] for item in page["items"]]

    def exists(self):
        return bool(self.ids("/v3/workspaces/list", filters={"id": self.workspace}))


def said(content="hello", peer="ada", **fields):
    return {"peer_id": peer, "content": content, **fields}


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture
def honcho():
    with StandInHoncho() as honcho:
        yield honcho


@pytest.fixture
def api(honcho):
    return Client(honcho.url)


def test_a_write_creates_everything_and_a_read_nothing(api):
    assert api.post("search", query="x").body == []
    assert api.texts() == api.ids("peers/list") == api.ids("sessions/list") == []
    assert api.post("peers/ada/representation").body == {"representation": ""}
    assert api.send("GET", "queue/status").body["pending_work_units"] == 0
    assert not api.exists()
    assert api.add(said()).status == 201
    assert (api.exists(), api.ids("peers/list"), api.ids("sessions/list")) == (True, ["ada"], ["s"])


def test_chat_creates_the_workspace(api):
    assert api.post("peers/ada/chat", query="Who?").status == 200
    assert api.exists()


@pytest.mark.parametrize("kind", ["peers", "sessions"])
def test_get_or_create_replaces_metadata_that_is_sent(api, kind):
    assert api.post(kind, id="x", metadata={"a": 1}).status == 201
    assert api.post(kind, id="x").body["metadata"] == {"a": 1}
    again = api.post(kind, id="x", metadata={"b": 2})
    assert (again.status, again.body["metadata"]) == (200, {"b": 2})


def test_get_or_create_leaves_workspace_metadata_alone(api):
    assert api.post("/v3/workspaces", id=api.workspace, metadata={"a": 1}).status == 201
    again = api.post("/v3/workspaces", id=api.workspace, metadata={"b": 2})
    assert (again.status, again.body["metadata"]) == (200, {"a": 1})


def test_put_replaces_session_metadata(api):
    api.post("sessions", id="s", metadata={"a": 1})
    assert api.send("PUT", "sessions/s", {"metadata": {"b": 2}}).body["metadata"] == {"b": 2}


def test_observe_flags_are_fixed_on_joining(api):
    config = "sessions/s/peers/ada/config"
    api.add(said())
    api.post("sessions", id="s", peers={"ada": {"observe_me": False}})
    assert api.send("GET", config).body["observe_me"] is None
    assert api.send("PUT", config, {"observe_me": False}).status == 204
    assert api.send("GET", config).body["observe_me"] is False


def test_a_repeat_is_stored_again_and_nul_is_removed(api):
    message = said("a\0b", id="mine", metadata={"k": ["c\0d"]})
    first, second = api.add(message).body[0], api.add(message).body[0]
    assert len({first["id"], second["id"], "mine"}) == 3
    assert first["metadata"] == {"k": ["cd"]}
    assert api.texts() == ["ab", "ab"]


@pytest.mark.parametrize("sent", ["2020-01-02T03:04:05", "2020-01-02T05:04:05+02:00"])
def test_a_time_is_echoed_as_sent_but_listed_in_utc(api, sent):
    assert api.add(said(created_at=sent)).body[0]["created_at"] == sent
    [listed] = api.post("sessions/s/messages/list").body["items"]
    assert listed["created_at"] == "2020-01-02T03:04:05Z"


@pytest.mark.parametrize(
    ("message", "status"),
    [
        (said("<|endoftext|>"), 422),
        (said("<|endofprompt|>"), 422),
        (said("<|fim_middle|>"), 500),
        (said("< |fim_middle|> < |endoftext|>"), 201),
        (said("\ud800"), 500),
        (said(metadata={"k": "\ud800"}), 500),
        (said(metadata={"k": float("nan")}), 500),
        (said(metadata=dict.fromkeys(map(str, range(101)), 1)), 422),
        (said(metadata={"a": {"b": {"c": {"d": {"e": 1}}}}}), 201),
        (said(metadata={"a": {"b": {"c": {"d": {"e": {"f": 1}}}}}}), 422),
        (said(""), 201),
        (said("word " * 5000), 201),
        (said("word " * 5000 + "!"), 422),
        (said(peer="not an id"), 422),
    ],
)
def test_a_batch_is_all_or_nothing(api, message, status):
    assert api.add(said(), message).status == status
    assert len(api.texts()) == (2 if status == 201 else 0)


def test_bad_requests_are_refused_and_echoed(api):
    assert "private" in str(api.add(said("private <|endoftext|>")).body["detail"])
    assert api.add().status == api.add(*[said()] * 101).status == 422
    assert api.add(said(), session="a.b").status == 500
    assert api.post("search", query="<|fim_prefix|>").status == 422
    assert api.post("search", query="x", limit=101).status == 422
    assert api.post("search", query="x", filters={"colour": "red"}).status == 422
    assert api.post("sessions/s/messages/list?size=101").status == 422
    assert api.post("peers/ada/representation", filters={"metadata": {"a": 1}}).status == 422
    assert api.post("messages/list").status == 404
    assert api.send("DELETE", "sessions/s/messages/m").status == 405


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("sessions", {"id": "t", "scopes": ["a.b"]}),
        ("sessions", {"id": "t", "peers": {"a.b": {}}}),
        ("search", {"query": "tea " * 9000}),
        ("search", {"query": "tea", "scope": ["P"]}),
        ("search", {"query": "tea", "scope": "P", "filters": {"session_id": "s"}}),
        ("peers/ada/representation", {"scope": []}),
        ("peers/ada/representation", {"scope": "P", "session_id": "s"}),
        ("peers/ada/chat", {"query": "Who?", "reasoning_level": "utmost"}),
    ],
)
def test_bad_options_are_refused(api, path, body):
    api.post("sessions", id="s", scopes=["P"])
    assert api.post(path, **body).status == 422


def test_a_failed_batch_can_leave_an_empty_session(api):
    api.add(said("<|fim_prefix|>"), session="marker")
    api.add(said("\ud800"), session="surrogate")
    assert api.ids("sessions/list") == ["marker"]


def test_pages_follow_insertion_and_not_time(api):
    api.add(said("a"), said("b"))
    api.add(said("c", created_at="2001-01-01T00:00:00Z"))
    assert api.texts("?size=2&page=2") == ["c"]
    assert api.texts("?size=2&reverse=true") == ["c", "b"]
    page = api.post("sessions/s/messages/list?size=2&page=3").body
    assert page == {"items": [], "total": 3, "page": 3, "size": 2, "pages": 2}


@pytest.mark.parametrize(
    ("filters", "found"),
    [
        ({"metadata": {"p": "123"}}, "a"),
        ({"metadata": {"p": 123}}, "b"),
        ({"metadata": {"p": "*"}}, "abcd"),
        ({"metadata": {"contains": {"p": "*"}}}, "c"),
        ({"metadata": {"p": {"in": ["123"]}}}, "ab"),
        ({"metadata": {"p": {"in": ["x", "*"]}}}, "abcd"),
        ({"metadata": {"n": {"gt": 9}}}, "bc"),
        ({"metadata": {"n": {"gte": 9, "lt": 11}}}, "ab"),
        ({"peer_id": "*"}, "abcd"),
        ({"peer_id": "ada", "metadata": {"p": "Q"}}, ""),
        ({"OR": [{"peer_id": "bo"}, {"metadata": {"n": 9}}]}, "ad"),
    ],
)
def test_filters(api, filters, found):
    api.add(
        said("a", metadata={"p": "123", "n": 9}),
        said("b", metadata={"p": 123, "n": 10}),
        said("c", metadata={"p": "*", "n": 11}),
        said("d", "bo", metadata={"p": "Q"}),
    )
    assert api.texts(filters=filters) == list(found)


def test_sessions_filter_on_containment_and_a_number_at_once(api):
    for name, project, changed in [("c", "P", 30), ("a", "P", 9), ("d", "Q", 40), ("b", "P", 20)]:
        api.post("sessions", id=name, metadata={"project": project, "changed": changed})
    project, recent = {"contains": {"project": "P"}}, {"changed": {"gt": 10}}
    filters = {"AND": [{"metadata": project}, {"metadata": recent}]}
    assert api.ids("sessions/list", filters=filters) == ["c", "b"]
    assert api.ids("sessions/list?reverse=true", filters=filters) == ["b", "c"]
    assert api.post("sessions/list", filters={"metadata": project | recent}).status == 422


def test_search_has_no_floor_and_ignores_unknown_fields(api):
    api.add(said("green tea"), said("postgres index", "bo"), said("blue sky"))
    assert api.post("search", query="postgres").body[0]["content"] == "postgres index"
    eventually(lambda: len(api.post("search", query="zzz", filter={"peer_id": "bo"}).body) == 3)
    assert len(api.post("search", query="zzz", limit=2).body) == 2
    assert [hit["peer_id"] for hit in api.post("peers/bo/search", query="tea").body] == ["bo"]


def test_only_a_scope_keeps_other_projects_out(api):
    api.post("sessions", id="s", scopes=["P"], peers={"bot": {"observe_me": False}})
    unreasoned = said("quiet", configuration={"reasoning": {"enabled": False}})
    api.add(unreasoned, session="t")
    api.add(said("apples"), said("beep", "bot"))
    api.add(said("pears"), session="u")

    def known(peer="ada", **options):
        text = api.post(f"peers/{peer}/representation", **options).body["representation"]
        return {word for word in ("apples", "pears", "quiet", "beep") if word in text}

    eventually(lambda: known() == {"apples", "pears"})
    eventually(lambda: known(scope="P") == {"apples"})
    assert known(filters={"session_id": ["u"]}) == {"pears"}
    assert known("bot") == set()
    assert "pears" not in api.post("peers/ada/chat", query="Fruit?", scope="P").body["content"]
    assert "pears" in api.post("peers/ada/chat", query="Fruit?", session_id="s").body["content"]
    assert {hit["session_id"] for hit in api.post("search", query="pears", scope="P").body} == {"s"}
    assert api.post("peers/ada/representation", scope="Q").status == 404
    assert [api.send("GET", f"scopes/{name}").status for name in "PQ"] == [200, 404]
    assert sorted(api.ids("peers/list")) == ["ada", "bot"]


def test_a_deleted_session_lingers_until_the_purge(api, honcho):
    assert api.send("DELETE", "").status == 404
    api.add(said("old"))
    assert api.send("DELETE", "").status == 409
    assert [api.send("DELETE", "sessions/s").status for _ in range(2)] == [202, 404]
    assert (api.texts(), api.ids("sessions/list"), api.add(said()).status) == (["old"], [], 404)
    honcho.purge()
    assert (api.add(said("new")).status, api.texts()) == (201, ["new"])
    api.send("DELETE", "sessions/s")
    assert api.send("DELETE", "").status == 202
    honcho.purge()
    assert not api.exists()


def test_an_older_server_ignores_scopes():
    with StandInHoncho(scopes=False) as honcho:
        api = Client(honcho.url)
        api.post("sessions", id="s", scopes=["P"])
        api.add(said("pears"), session="t")
        assert api.send("GET", "scopes/P").status == 404
        assert "pears" in api.post("peers/ada/representation", scope="P").body["representation"]


@pytest.mark.parametrize("admin", [True, False])
def test_every_key_fault_is_401(admin):
    with StandInHoncho(["w"], key=KEY, admin=admin) as honcho:
        api = Client(honcho.url, KEY, "w")
        assert api.post("peers/list").status == api.post("/v3/workspaces", id="w").status == 200
        assert api.post("/v3/workspaces/list").status == (200 if admin else 401)
        assert Client(honcho.url, KEY).post("peers/list").status == (200 if admin else 401)
        for api.key in (None, "wrong"):
            assert (api.add(said()).status, api.send("GET", "/health").status) == (401, 200)


def test_answers_and_the_queue_can_be_set(api, honcho):
    api.add(said())
    honcho.representation, honcho.chat_answer, honcho.queue_stuck = "Likes tea.", "Tea.", True
    assert api.post("peers/ada/representation").body == {"representation": "Likes tea."}
    assert api.post("peers/ada/chat", query="Drink?").body == {"content": "Tea."}
    assert api.send("GET", "queue/status").body["pending_work_units"] == 1


@pytest.mark.parametrize("commit", [False, True])
def test_a_status_fault_is_recorded_and_carries_its_headers(api, honcho, commit):
    honcho.fault = lambda _: Fault.status(503, retry_after=2, location="/x", commit=commit)
    reply = api.add(said())
    assert (reply.status, reply.headers["Retry-After"], reply.headers["Location"]) == (
        503,
        "2",
        "/x",
    )
    assert len(honcho.messages(api.workspace)) == commit
    [request] = honcho.requests
    assert (request.route, request.ids["session"]) == ("add_messages", "s")
    assert request.body == json.loads(request.raw) == {"messages": [said()]}


def test_a_lost_reply_has_committed(api, honcho):
    honcho.fault = lambda _: Fault.lost_reply()
    with pytest.raises(ConnectionError):
        api.add(said())
    assert len(honcho.messages()) == 1


@pytest.mark.parametrize(
    ("fault", "error", "stored"),
    [
        (Fault.late_commit(600), ConnectionError, 1),
        (Fault.late_commit(600, stall=True), TimeoutError, 1),
        (Fault.delay(600), TimeoutError, 1),
        (Fault.hang(), TimeoutError, 0),
    ],
)
def test_a_held_write_is_invisible_and_settles_on_stopping(api, honcho, fault, error, stored):
    honcho.fault = lambda request: fault if request.route == "add_messages" else None
    with pytest.raises(error):
        api.add(said(), timeout=0.1 if error is TimeoutError else 30)
    eventually(lambda: honcho.requests)
    assert api.texts() == []
    honcho.stop()
    assert len(honcho.messages()) == stored


def test_a_late_commit_lands_by_itself(api, honcho):
    honcho.fault = lambda _: Fault.late_commit(0.05)
    with pytest.raises(ConnectionError):
        api.add(said())
    eventually(honcho.messages)


def test_stopping_cuts_live_connections_and_starting_keeps_the_data(api, honcho):
    api.add(said())
    with closing(HTTPConnection(api.host, timeout=30)) as connection:
        for _ in range(2):
            connection.request("GET", "/health")
            assert json.load(connection.getresponse()) == {"status": "ok"}
        honcho.stop()
        assert connection.sock.recv(1) == b""
    with pytest.raises(ConnectionRefusedError):
        api.texts()
    honcho.start()
    assert api.texts() == ["hello"]
