"""`install` and `uninstall`, through the installed command."""

import sys

import pytest

from dsh_honcho_bundle import load_config
from dsh_honcho_bundle._config import config_path

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs links and modes")


def switches():
    settings = load_config().agent_memory
    return settings.capture != "off", settings.recall != "off"


def test_a_first_install_carries_on_without_the_model(cli, home, monkeypatch):
    monkeypatch.delenv("DSH_HONCHO_CONFIG")
    patch = home / ".dsh" / "cordis.patch.yml"
    done = cli("install")
    assert f"Created the configuration: {config_path()}" in done.stdout
    assert str(load_config().provider.state_root) in done.stdout
    assert "words alone" in done.stderr
    assert switches() == (False, False)
    assert str(config_path()) in patch.read_text(encoding="utf-8")
    cli("uninstall")
    assert not patch.exists()
    assert config_path().exists()


def test_flags_update_an_existing_file_and_repeating_changes_nothing(cli, config_file, home):
    config_file("# mine", off=True)
    assert "Capture is now on" in cli("install", "--capture", "--recall").stdout
    assert switches() == (True, True)
    cli("install", "--no-capture")
    assert switches() == (False, True)
    assert "# mine" in config_path().read_text(encoding="utf-8")
    assert cli("install").stdout.count("Kept") == 2


def test_a_terminal_is_asked_what_no_flag_decides(cli, config_file):
    config_file(off=True)
    screen = cli.on_terminal("install", "--no-capture", typed="y\n")
    assert "Recall: " in screen
    assert "Capture: " not in screen
    assert switches() == (False, True)


def test_enter_turns_both_on_only_in_a_new_configuration(cli, monkeypatch):
    monkeypatch.delenv("DSH_HONCHO_CONFIG")
    cli.on_terminal("install", typed="\n\n")
    assert switches() == (True, True)
    cli.inline("install", "--no-capture")
    cli.on_terminal("install", typed="\n\n")
    assert switches() == (False, True)


def test_digests_need_consent_and_history_needs_its_own(cli, config_file):
    def digests():
        settings = load_config().agent_memory
        return settings.digest, settings.digest_history

    config_file()
    assert "100,000 tokens a day" in cli.inline("install", "--digest").stdout
    assert digests() == (True, False)
    screen = cli.on_terminal("install", "--capture", "--recall", "--digest", typed="y\ny\n")
    assert screen.index("4,000 tokens") < screen.index("Digests: ") < screen.index("Also send")
    assert digests() == (True, True)
    cli.inline("install", "--no-digest")
    assert digests() == (False, True)


@posix_only
def test_uninstall_restores_a_linked_patch_file_and_keeps_the_data(cli, home):
    real, saved = home / "dotfile.yml", b"# mine\r\n- id: llm\r\n  config: !!js env.LLM\r\n"
    real.write_bytes(saved)
    real.chmod(0o644)
    (home / "cordis.patch.yml").symlink_to(real)
    cli("install", "--dsh-home", home)
    assert b"deepseek-honcho" in real.read_bytes()
    cli.inline("record", "Kept.")
    cli("uninstall", env={"DSH_HOME": str(home)})
    assert (real.read_bytes(), real.stat().st_mode & 0o777) == (saved, 0o644)
    assert len(cli.inline.json("list")) == 1
    assert "Nothing to remove" in cli("uninstall", "--dsh-home", home).stdout


def test_a_malformed_patch_file_stops_install_before_any_change(cli, home):
    (home / "cordis.patch.yml").write_bytes(b"- [")
    done = cli("--config", "new.toml", "install", "--dsh-home", home, status=1)
    assert "[invalid_patch_file]" in done.stderr
    assert (home / "cordis.patch.yml").read_bytes() == b"- ["
    assert not (home / "project" / "new.toml").exists()
