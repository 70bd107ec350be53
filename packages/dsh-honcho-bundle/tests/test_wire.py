"""The bridge's protocol under generated input: no line can spoil another, or go unanswered."""

import io
import json
import threading

import anyio
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dsh_honcho.testing import FakeMemory
from dsh_honcho_bundle import Config, OpenMemory
from dsh_honcho_bundle.dsh._wire import Wire
from dsh_honcho_bundle.dsh._worker import Worker

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)

# JavaScript sends half an emoji, and any of these could pass for the end of a line.
texts = st.text(st.sampled_from('a "\\\0\r\n\x85\u2028\ud83d密😀'), max_size=8)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=6,
)
messages = st.builds(lambda id, body: {"id": id, "body": body}, st.integers(1, 2**53 - 1), values)
noise = st.binary(max_size=20).map(lambda line: line.replace(b"\n", b""))


def sent(*messages):
    pipe = io.BytesIO()
    for message in messages:
        Wire(io.BytesIO(), pipe).send(message)
    return pipe.getvalue()


def received(stream):
    return list(iter(Wire(io.BytesIO(stream), io.BytesIO()).receive, None))


@seeded
@given(st.lists(st.tuples(noise, messages), max_size=4))
def test_a_message_is_one_ascii_line_and_arrives_whatever_came_before(pairs):
    for _, message in pairs:
        assert len(sent(message).decode("ascii").splitlines()) == 1
    requests = received(b"".join(line + b"\n" + sent(message) for line, message in pairs))
    assert requests[1::2] == [message for _, message in pairs]
    assert not any("op" in request for request in requests[::2])


@seeded
@given(messages, st.data())
def test_a_torn_request_is_never_acted_on(message, data):
    line = sent(message | {"op": "call"})
    torn = line[: data.draw(st.integers(0, len(line) - 2))]
    assert received(torn) == []
    (refused,) = received(torn + b"\n")
    assert refused.keys() == {"id"}
    if b"," in torn:
        assert refused["id"] == message["id"]


bodies = st.fixed_dictionaries(
    {"op": st.sampled_from(["prepare", "capture", "recall", "call", "command", "cancel"]) | values},
    optional={
        "header": st.just({"id": "session", "version": 4, "cwd": "/"}) | values,
        "name": st.sampled_from(["memory_record", "memory_search"]) | values,
        "arguments": st.dictionaries(st.sampled_from(["note", "query"]), values, max_size=1),
        **dict.fromkeys(["folder", "events", "messages", "surface", "input"], values),
    },
)


@seeded
@given(st.lists(bodies, min_size=1, max_size=4))
def test_every_request_gets_exactly_one_reply(tmp_path, bodies):
    config = Config(
        provider={"projectId": "p", "stateRoot": tmp_path},
        agentMemory={"capture": "completed-root-turns", "recall": "first-root-step"},
    )
    requests = [{"id": number, **body} for number, body in enumerate(bodies, 1)]
    out, answered = [], threading.Event()

    class Pipes(Wire):
        def receive(self):
            """Like the bridge, keep the input open while a reply is due."""
            request = super().receive()
            assert request or answered.wait(30)
            return request

        def send(self, message):
            out.append(json.loads(sent(message)))
            if len(out) == len(requests):
                answered.set()

    async def serve():
        wire = Pipes(io.BytesIO(sent(*requests)), io.BytesIO())
        await Worker(OpenMemory(config, FakeMemory()), wire).serve()

    anyio.run(serve)
    assert sorted(reply["id"] for reply in out) == [request["id"] for request in requests]
    assert all(reply.keys() in ({"id", "result"}, {"id", "error"}) for reply in out)
