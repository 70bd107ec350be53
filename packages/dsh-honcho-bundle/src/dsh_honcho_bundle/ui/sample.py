"""Builds the store that `dsh-honcho demo --ui` shows, by replaying a made-up history."""

import hashlib
import tomllib
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import tomlkit

from dsh_agent_memory import AgentMemory, Conversation
from dsh_honcho import Caller, DigestItem, Draft, Json, Part, Recall, RecallLog, Record
from dsh_honcho_bundle._config import load_config
from dsh_honcho_bundle._memory import OpenMemory, open_memory
from dsh_honcho_sdk import Provider

_TURN_LENGTH = timedelta(minutes=7)


class _BackdatedLog:
    """Logs each recall at the time of the turn that is being replayed."""

    def __init__(self, log: RecallLog) -> None:
        self._log, self.time = log, datetime.now(UTC)

    def note(self, caller: Caller, recall: Recall, turn_id: str | None) -> None:
        self._log.note(caller, replace(recall, at=self.time), turn_id)

    def note_turn(self, prompt: Record) -> None:
        self._log.note_turn(prompt)


async def create_sample(root: Path) -> Path:
    """Fill the empty folder `root`, and return its configuration file. It needs no network."""
    config_file = root / "config.toml"
    settings = {
        "provider": {"stateRoot": str(root / "memory"), "embeddingModel": ""},
        "agentMemory": {
            "capture": "completed-root-turns",
            "recall": "first-root-step",
            "recallTimeoutMs": 30_000,  # The sample must be the same on a busy machine.
        },
        "artifactMemory": {
            "enabled": True,
            "recordTool": True,
            "artifactRoot": str(root / "artifacts"),
            "rlmArtifactRoot": str(root / "rlm"),
        },
    }
    config_file.write_text(tomlkit.dumps(settings), encoding="utf-8")
    history = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    config = load_config(config_file)
    provider = Provider(config.provider, background=False)
    async with provider, open_memory(config, provider=provider, background=False) as memory:
        for session in history["sessions"]:
            await _replay(memory, _BackdatedLog(provider.recalls), session)
            if "artifact" in session:
                await _record_artifact(memory, root / "rlm", session)
    return config_file


async def _replay(memory: OpenMemory, log: _BackdatedLog, session: Json) -> None:
    caller = memory.session(session["id"], project=session["project"]).caller
    conversation = Conversation(AgentMemory(memory.memory, memory.config.agent_memory, log), caller)
    log.time -= timedelta(days=session["days_ago"])
    prompts = {}
    for number, turn in enumerate(session["turns"], 1):
        log.time += _TURN_LENGTH
        await conversation.recall(turn["user"], turn_id=str(number))
        if kept := await conversation.capture(
            turn["user"], turn["assistant"], str(number), log.time
        ):
            prompts[number] = kept.records[0].source_id
    for item in session.get("digest", ()):
        cited = DigestItem(
            item["kind"], tuple(prompts[n] for n in item["turns"]), item.get("quote")
        )
        parts = (Part("digest", item["text"], item=cited),)
        await memory.memory.write(Draft(caller.scope, caller.session, parts, created_at=log.time))


async def _record_artifact(memory: OpenMemory, rlm_root: Path, session: Json) -> None:
    card = dict(session["artifact"])
    file = rlm_root / "sessions" / session["id"] / "exports" / "result.csv"
    file.parent.mkdir(parents=True)
    file.write_text(card.pop("content"), encoding="utf-8")
    card["source_path"] = file.name
    card["query_fingerprint"] = hashlib.sha256(card["title"].encode()).hexdigest()
    recorder = memory.session(session["id"], project=session["project"])
    await recorder.call("memory_artifact_record", card)
