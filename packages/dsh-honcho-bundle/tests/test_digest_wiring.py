"""What the worker adds to the digest scheduler: excluded folders, and DSH's way of answering."""

import asyncio
from types import SimpleNamespace

import pytest

from dsh_honcho import ConfigError
from dsh_honcho_bundle import Config, open_memory
from dsh_honcho_bundle._config import parse_config
from dsh_honcho_bundle.dsh._digests import Digests
from dsh_honcho_sdk.digests import Answer, Question


def opened(root, **provider):
    provider |= {"stateRoot": root.resolve() / "state", "embeddingModel": ""}
    return open_memory(Config.model_validate({"provider": provider}), background=False)


def test_a_folder_that_is_excluded_later_takes_its_history_with_it(tmp_path):
    folders = [tmp_path.resolve() / "clients" / "acme", tmp_path.resolve() / "own"]

    async def check():
        async with opened(tmp_path) as memory:
            client, own = (memory.session("s", cwd=each).caller.scope.project for each in folders)
        async with opened(tmp_path, exclude=[folders[0].parent]) as memory:
            is_excluded = Digests(memory, None).is_excluded
            assert (is_excluded(client, []), is_excluded(own, [])) == (True, False)
            assert (is_excluded(own, folders), is_excluded(own, folders[1:])) == (True, False)

    for folder in folders:
        folder.mkdir(parents=True)
    asyncio.run(check())


def test_a_model_whose_reasoning_cannot_be_switched_off_is_still_asked(tmp_path):
    refusal = {"kind": "error", "failure": {"code": "UNSUPPORTED_REASONING_EFFORT"}}
    reply = [
        {"type": "reasoning-delta", "text": "Hmm."},
        {"type": "text-delta", "text": "{}"},
        {"type": "usage", "usage": {"inputTokens": 1, "cacheReadTokens": 20, "outputTokens": 300}},
        {"type": "finish", "reason": {"kind": "stop"}},
    ]

    async def ask():
        def bridge(message):
            is_refused = "reasoningEffort" in message["request"]
            chunks = [{"type": "finish", "reason": refusal}] if is_refused else reply
            digests.receive({"id": message["ask"], "chunks": chunks})

        async with opened(tmp_path) as memory:
            digests = Digests(memory, SimpleNamespace(send=bridge))
            return await digests.ask(Question("local", "model", "System.", "Text.", 100))

    assert asyncio.run(ask()) == Answer("{}", 321)


def test_digests_are_refused_without_the_local_store(tmp_path):
    text = """
        agentMemory.digest = true
        [provider]
        localStore = false
        baseURL = "http://127.0.0.1:1"
        workspaceId = "w"
        userPeerId = "u"
    """
    with pytest.raises(ConfigError, match="digest = true needs localStore = true"):
        parse_config(text, tmp_path / "config.toml")
