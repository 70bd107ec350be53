"""Finding and reading the configuration."""

import re

import pytest

from dsh_honcho import ConfigError
from dsh_honcho_bundle import Config, load_config
from dsh_honcho_bundle._config import config_path
from dsh_honcho_bundle._config_text import template, with_switches

CLEAN = '[provider]\nprojectId = "billing"\n\n[agentMemory]\nrecallMaxTokens = 900\n'


@pytest.fixture
def load(home):
    def load(content, **environ):
        file = home / "saved.toml"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_config(file, environ)

    return load


def test_a_path_beats_the_variable_which_beats_the_users_file(home):
    files = {"given": home / "a.toml", "named": home / "b.toml", "own": config_path()}
    for project, file in files.items():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f'provider.projectId = "{project}"', encoding="utf-8")
    environ = {"DSH_HONCHO_CONFIG": "~/b.toml"}
    assert load_config(files["given"], environ).provider.project_id == "given"
    assert load_config(None, environ).provider.project_id == "named"
    assert load_config(None, {}).provider.project_id == "own"


def test_only_the_users_own_file_may_be_missing():
    defaults = load_config().agent_memory
    assert (defaults.capture, defaults.recall) == ("off", "off")
    for arguments in [("gone.toml",), (None, {"DSH_HONCHO_CONFIG": "gone.toml"})]:
        with pytest.raises(ConfigError, match=r"gone\.toml does not exist"):
            load_config(*arguments)


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        '[provider]\nproject_id = "billing"\n[agent_memory]\nrecall_max_tokens = 900',
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(load, saved):
    assert load(saved) == load(CLEAN) != Config()


def test_a_tilde_is_the_home_folder(load, home):
    config = load('provider.exclude = ["~/client"]\n[projects]\n"~/web" = "web"')
    assert config.provider.exclude == (home / "client",)
    assert config.projects == {home / "web": "web"}


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        ("[provider]\nprojetId = 'a'", "nearest valid one is 'projectId'"),
        ("[agentmemory]", "nearest valid one is 'agentMemory'"),
        ("[agentMemory]\ncapture = true", "'off' or 'completed-root-turns'"),
        ("[provider]\nprojectId = 'my project'", "provider.projectId: must be 1 to 512"),
        ("[provider]\nstateRoot = 'state'", "absolute path"),
        ("provider = 3", "provider"),
        ("\n[provider", "not valid TOML"),
        (r'provider.stateRoot = "C:\Users\me"', "single quotes"),
        (r'provider.stateRoot = "C:\src"', "single quotes"),
        (r'provider.exclude = ["C:\temp\new"]', "single quotes"),
        (r'provider.redactPatterns = ["\bacme"]', "single quotes"),
        pytest.param(CLEAN.encode("utf-16"), "not UTF-8", id="utf-16"),
        pytest.param("#" * 300_000, "larger than 256 KiB", id="huge"),
        pytest.param("a = " + "[" * 50_000, "not valid TOML", id="deep"),
    ],
)
def test_a_fault_is_named_with_its_file(load, saved, message):
    with pytest.raises(ConfigError, match=re.escape(message)) as caught:
        load(saved)
    assert "saved.toml" in caught.value.cause


def test_the_user_comes_from_the_file_then_the_environment(load):
    assert load("", HONCHO_USER_PEER_ID="env").provider.user_peer_id == "env"
    config = load("provider.user_peer_id = 'file'", HONCHO_USER_PEER_ID="env")
    assert config.provider.user_peer_id == "file"
    with pytest.raises(ConfigError, match="HONCHO_USER_PEER_ID"):
        load("", HONCHO_USER_PEER_ID="two words")


def test_the_template_and_the_defaults_that_it_shows_change_nothing(load):
    uncommented = re.sub(r"(?m)^# (\w+ = [^'])", r"\1", template())
    assert "\nrecallMaxTokens = 1800" in uncommented
    assert load(template()) == load(uncommented) == Config()


@pytest.mark.parametrize(
    "saved",
    [
        "# mine\n[provider]\nprojectId = 'a'",
        "\ufeff# mine\r\n[agent_memory]\r\ncapture = 'off'\r\n[tools]\r\n",
        "agentMemory.recallMaxTokens = 900 # mine\n[tools]\n",
        "agentMemory = { recall = 'first-root-step' } # mine\n",
    ],
)
def test_switching_keeps_the_rest_of_a_file(load, saved):
    switched = with_switches(saved, {"capture": True, "recall": False})
    expected = load(saved).model_dump()
    expected["agent_memory"].update(capture="completed-root-turns", recall="off")
    assert load(switched).model_dump() == expected
    assert "# mine" in switched
