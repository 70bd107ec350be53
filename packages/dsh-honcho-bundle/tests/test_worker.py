"""The worker as the bridge sees it: a process that speaks JSON lines."""

import json
import subprocess
import sys
from contextlib import ExitStack

import pytest

# A provider that misbehaves as the text written to it says.
PROGRAM = """
import pathlib, re, sys
from dsh_honcho import Status, StorageError
from dsh_honcho.testing import FakeMemory
from dsh_honcho_bundle.dsh import _process

class Moody(FakeMemory):
    failures = 3

    async def write(self, draft):
        text = draft.parts[0].text
        print("A library's chatter.", flush=True)
        if text == "full" and self.failures:
            self.failures -= 1
            raise StorageError("disk_full", "The disk is full.")
        if text == "bug":
            raise KeyError("private words")
        if text == "hang":
            re.match("(a+)+b", "a" * 99)
        return await super().write(draft)

    async def prepare(self, scope):
        print("prepared", file=sys.stderr)

    async def search(self, scope, query):
        if query.text == "locked":
            raise StorageError("store_locked", "The store is locked.")
        return await super().search(scope, query)

    async def status(self, scope):
        if self.records and self.records[-2].text == "outage":
            return Status(circuit="open", last_error_code="timeout", next_step="Check Honcho.")
        return Status()

_process.HARD_STOP_SECONDS = float(sys.argv.pop())
_process.main(Moody())
"""


@pytest.fixture
def start(tmp_path):
    config = tmp_path / "worker.toml"
    with ExitStack() as stack:

        def start(hard_stop=60, settings=""):
            config.write_text(
                f"provider.projectId = 'p'\nprovider.stateRoot = '{tmp_path.resolve() / 'state'}'\n"
                f"agentMemory.capture = 'completed-root-turns'\n{settings}",
                encoding="utf-8",
            )
            command = [sys.executable, "-c", PROGRAM, "serve", config, str(hard_stop)]
            pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
            worker = stack.enter_context(subprocess.Popen(command, encoding="utf-8", **pipes))
            stack.callback(worker.kill)
            return worker

        yield start


def capture(id, text):
    content = [{"type": "text", "text": text}]
    prompt = {"id": f"u{id}", "role": "user", "content": content, "source": {"kind": "user"}}
    reply = {"id": f"a{id}", "role": "assistant", "content": content, "source": {"kind": "model"}}
    events = {
        "turn/start": {"turn": id},
        "user/message": prompt,
        "assistant/message": {"turn": id, "step": 1, "message": reply},
        "turn/end": {"turn": id, "reason": {"kind": "completed"}},
    }
    request = {
        "id": id,
        "op": "capture",
        "header": {"id": "session", "version": 4, "cwd": "/"},
        "events": [
            {"type": type, "time": 1_800_000_000_000, "surfaceOp": "append", "data": data}
            for type, data in events.items()
        ],
    }
    return json.dumps(request) + "\n"


def finish(worker, *lines):
    """Send `lines` and close the input at once. Give the replies and what the user was told."""
    out, err = worker.communicate("".join(lines), timeout=90)
    notices = [line for line in err.splitlines() if line != "A library's chatter."]
    return [line for line in map(json.loads, out.splitlines()) if "alive" not in line], notices


def ask(worker, op, header=None, **fields):
    """Send one request, and give its reply."""
    header = {"id": "session", "version": 4, "cwd": "/"} | (header or {})
    print(
        json.dumps({"id": 1, "op": op, "header": header, **fields}), file=worker.stdin, flush=True
    )
    return next(line for line in map(json.loads, worker.stdout) if "id" in line)


@pytest.mark.parametrize(
    ("settings", "header", "said"),
    [
        ("", {}, ["prepared"]),
        ("", {"origin": "subagent"}, []),
        ("provider.exclude = ['~']", {"cwd": "~/client"}, []),
        ("tools = { search = false, recall = false }", {}, []),
    ],
)
def test_only_a_root_session_that_may_read_is_prepared(start, settings, header, said):
    worker = start(settings=settings)
    assert ask(worker, "prepare", header) == {"id": 1, "result": None}
    assert finish(worker) == ([], said)


def test_a_recall_that_keeps_failing_is_told_once_and_so_is_its_end(start):
    worker = start(
        settings="agentMemory.recall = 'first-root-step'\nagentMemory.recallTimeoutMs = 60000"
    )
    for text in ("locked", "locked", "locked", "fine"):
        prompt = {"source": {"kind": "user"}, "content": [{"type": "text", "text": text}]}
        assert ask(worker, "recall", messages=[prompt], surface=[])["result"] is None
    assert finish(worker)[1] == [
        "dsh-honcho: Memory has a problem. Recall was skipped: store_locked.",
        "dsh-honcho: Memory is working again.",
    ]


def test_captures_wait_out_a_storage_failure_in_order_even_after_the_input_ends(start):
    worker = start()
    replies, notices = finish(worker, capture(1, "full"), capture(2, "next"))
    assert replies == [{"id": 1, "result": None}, {"id": 2, "result": None}]
    assert notices == [
        "dsh-honcho: Memory has a problem. The disk is full.",
        "dsh-honcho: Memory is working again.",
    ]
    assert worker.returncode == 0


def test_an_outage_is_told_once_and_so_is_its_end(start):
    texts = ["outage", "outage", "fine", "fine"]
    _, notices = finish(start(), *(capture(n, text) for n, text in enumerate(texts, 1)))
    assert notices == [
        "dsh-honcho: Memory has a problem. The last error was timeout. Check Honcho.",
        "dsh-honcho: Memory is working again.",
    ]


def test_an_unexpected_error_quotes_nothing_and_stops_nothing(start):
    replies, notices = finish(start(), capture(1, "bug"), capture(2, "next"))
    assert [reply["id"] for reply in replies] == [1, 2]
    assert "KeyError" in notices[0]
    assert "private" not in "".join(notices)


def test_a_turn_of_80_megabytes_is_kept(start):
    worker = start()
    worker.stdin.write(capture(1, "First words. " + "log line\n" * 4_000_000 + "Last words."))
    worker.stdin.flush()
    assert "error" not in next(line for line in map(json.loads, worker.stdout) if "id" in line)
    found = ask(worker, "call", name="memory_search", arguments={"query": "first last"})
    assert [item["text"][:12] for item in found["result"]["items"]] == ["First words."] * 2


def test_unreadable_lines_are_refused_one_by_one(start):
    lines = ["[]\n", '{"id":1,"op"\n', '{"id":3,"op":"cancel","half":"\\ud83d"}\n']
    replies, _ = finish(start(), *lines)
    assert [(reply["id"], "error" in reply) for reply in replies] == [
        (None, True),
        (1, True),
        (3, False),
    ]


def test_a_worker_stuck_in_c_code_ends_itself_and_acknowledges_nothing(start):
    worker = start(hard_stop=2)
    replies, _ = finish(worker, capture(1, "hang"))
    assert (replies, worker.returncode) == ([], 1)
