"""Rules, through the installed command and through `open_memory`."""

import json

import pytest

from dsh_honcho_bundle import open_memory

PERSONAL_PROJECT = "dsh-honcho-personal-rules-7c1e94b2"


@pytest.mark.anyio
async def test_a_rule_opens_the_next_session_whatever_its_prompt(config_file, home):
    (home / "secret").mkdir()
    async with open_memory(config_file(f"exclude = ['{home / 'secret'}']")) as memory:
        earlier = memory.session("one", project="api")
        await earlier.capture(user="always use uv, never pip", assistant="Understood.")
        await earlier.capture(user="In all my projects, reply in French.", assistant="Bien.")
        await earlier.call("memory_record", {"note": "Always use conda."})

        block = await memory.session("two", project="api").recall("add a dependency on httpx")
        rules = [line.partition("] ")[2] for line in block.splitlines() if line.startswith("[Rule")]
        assert rules == ["In all my projects, reply in French.", "always use uv, never pip"]
        elsewhere = await memory.session("three", project="web").recall("uv or pip?")
        assert "reply in French" in elsewhere
        assert "pip" not in elsewhere
        assert await memory.session("four", cwd=home / "secret").recall("hello") is None


def test_rules_are_added_listed_exported_and_removed(cli, config_file, home):
    added = cli.json("rules", "add", "Tabs, please", "--project", "api")
    cli("rules", "add", "British spelling", "--everywhere")
    exported = "".join(
        cli.inline("export", "--project", p).stdout for p in ("api", PERSONAL_PROJECT)
    )
    assert [json.loads(line)["role"] for line in exported.splitlines()] == ["note", "note"]

    (home / "rules.jsonl").write_text(exported, encoding="utf-8")
    other = home / "other.toml"
    other.write_text(f"[provider]\nstateRoot = '{home / 'other'}'\nembeddingModel = ''\n")
    cli("--config", other, "import", home / "rules.jsonl")
    personal, own = cli.json("--config", other, "rules", "list", "--project", "api")
    assert (personal["text"], personal["everywhere"]) == ("British spelling", True)
    assert own == added

    cli("--config", other, "rules", "remove", added["id"], "--project", "api")
    listed = cli("--config", other, "rules", "list", "--project", "api").stdout
    assert "said once  all projects\n  British spelling" in listed
    assert "Tabs" not in listed
    assert "rule_too_long" in cli("rules", "add", "word " * 200, status=1).stderr
