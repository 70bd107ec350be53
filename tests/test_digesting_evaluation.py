"""The benchmark's first half: real DSH digests a history, here with the scripted model."""

import asyncio
import json
from pathlib import Path

from dsh_honcho_bundle import Config, open_memory
from dsh_honcho_bundle.dsh.offline import NO_SESSION, ONLINE_ROWS, Reply, ScriptedModel
from evaluation.sessions.digesting import digest_history
from evaluation.sessions.specstory import read_history


def test_the_rows_cite_the_ids_that_a_replay_gives_its_turns(tmp_path, monkeypatch):
    turns = read_history(Path(__file__).with_name("fixtures") / "sessions" / "toolshed")
    sessions = list(dict.fromkeys(turn.session for turn in turns))[:4]
    turns = [turn for turn in turns if turn.session in sessions]
    home, target = tmp_path / "dsh", tmp_path / "toolshed.jsonl"
    home.mkdir()
    offline = [{"id": row, "disabled": True} for row in ONLINE_ROWS]
    (home / "cordis.patch.yml").write_text(json.dumps(offline), encoding="utf-8")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ScriptedModel() as model:
        model.script(NO_SESSION, *(Reply(json.dumps({"status": f"Part {n}."})) for n in range(4)))
        dsh = {"dsh_home": str(home), "base_url": model.url, "api_key": "unused"}
        figures = digest_history(turns, target, model="", budget=100_000, **dsh)

    async def replayed_ids():
        provider = {"stateRoot": tmp_path.resolve() / "state", "embeddingModel": ""}
        settings = {"provider": provider, "agentMemory": {"capture": "completed-root-turns"}}
        async with open_memory(Config.model_validate(settings), background=False) as memory:
            receipts = [
                await memory.session(t.session, project="replayed").capture(
                    user=t.user, assistant=t.assistant, turn_id=str(t.number)
                )
                for t in turns
            ]
        return [receipt.records[0].source_id for receipt in receipts]

    rows = [json.loads(line) for line in target.read_text(encoding="utf-8").splitlines()]
    assert [row["session"] for row in rows] == sessions
    assert [id_ for row in rows for id_ in row["sources"]] == asyncio.run(replayed_ids())
    assert figures["digest_sessions_done"] == 4
