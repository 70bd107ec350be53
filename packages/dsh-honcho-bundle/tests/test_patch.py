"""Editing DSH's patch file without disturbing it."""

import json
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from dsh_honcho import ConfigError
from dsh_honcho_bundle import dsh_patch, write_dsh_patch
from dsh_honcho_bundle._patch import with_entry, without_entry
from dsh_honcho_bundle.dsh import plugin_row

FILE = Path("cordis.patch.yml")
USERS = """\
# My patches

# the model - tuned
- id: llm   # keep
  config:
    key: !!js process.env.KEY ?? 'none'
    prompt: |+
      两行 😀

"""


def entry(path="/home/我/a: #b.toml"):
    return {"insert": [{"id": "deepseek-honcho", "name": "/b.mjs", "config": {"file": path}}]}


@pytest.mark.parametrize(
    "saved",
    [
        "",
        "[]\n",
        "# Nothing yet.\n[]",
        USERS,
        USERS.rstrip(),
        "\ufeff" + USERS.replace("\n", "\r\n"),
        USERS.replace("\n", "\r"),
        f"---\n{USERS}...\n",
        "  - id: a\n  -\n    id: b\n",
        "- # first - of two\n  id: a\n- id: b\n",
        "- &shared {id: a}\n- *shared\n",
        json.dumps([{"id": "a", "disabled": True}], indent=2),
    ],
)
def test_install_adds_one_entry_and_uninstall_restores_every_byte(saved):
    installed = with_entry(saved, entry(), FILE)
    ours, *others = YAML().load(installed)
    assert ours == entry()
    assert len(others) == len(YAML().load(saved) or [])
    assert with_entry(installed, entry(), FILE) == installed
    moved = with_entry(installed, entry("/moved.toml"), FILE)
    assert moved == with_entry(saved, entry("/moved.toml"), FILE)
    assert without_entry(installed, FILE) == saved


def test_a_row_that_the_user_moved_leaves_its_neighbours():
    before, after = "- insert:\n  - id: a\n", "  # about b\n  - id: b\n"
    ours = "  - id: deepseek-honcho\n    name: /old.mjs\n"
    assert without_entry(before + ours + after, FILE) == before + after
    flow = '[{"id": "a"}, {"insert": [{"id": "deepseek-honcho"}]}]'
    assert without_entry(flow, FILE) == '[{"id": "a"}]'


def test_uninstall_never_leaves_a_file_that_dsh_refuses():
    assert without_entry(with_entry("# mine", entry(), FILE), FILE) == "# mine\n[]\n"


@pytest.mark.parametrize(
    ("saved", "message"),
    [("id: a\n", "not a YAML list"), ("- id: a\n\t- b\n", "line 2"), ("- a\n---\n- b\n", "line 2")],
)
def test_a_malformed_file_is_refused(saved, message):
    with pytest.raises(ConfigError, match=message):
        with_entry(saved, entry(), FILE)


def test_sdk_users_get_the_entry_that_install_writes_without_its_loader(cli, config_file, home):
    cli("install")
    installed = YAML().load(home / ".dsh" / "cordis.patch.yml")
    written = Path(write_dsh_patch("patch.json", config_file()))
    installed[0]["insert"][0]["name"] = plugin_row(config_file())["name"]
    assert installed == dsh_patch() == json.loads(written.read_bytes())
