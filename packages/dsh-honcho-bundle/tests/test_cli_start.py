"""Help for every command, and a start that loads only what the command needs."""

import pytest
from typer.main import get_command

from dsh_honcho_bundle.cli._app import _GROUPS, create_app


def commands(*arguments):
    return get_command(create_app(arguments)).commands


def test_each_command_is_found_in_its_own_group():
    assert set(commands()) == {name for names in _GROUPS.values() for name in names}
    for names in _GROUPS.values():
        assert set(commands(names[0])) == set(commands("--config", "list", names[0])) == set(names)


@pytest.mark.parametrize("name", commands())
def test_each_command_has_help_with_an_example(name):
    command = commands(name)[name]
    for leaf in getattr(command, "commands", {name: command}).values():
        assert leaf.help
        assert f"dsh-honcho {name}" in leaf.epilog


def test_a_mistyped_command_is_compared_with_all(cli):
    assert "Did you mean 'search'?" in cli("serch", "status", status=2).stderr


def test_status_loads_nothing_that_is_switched_off(cli):
    report = cli("status", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    imported = {line.rpartition("|")[2].strip() for line in report.splitlines()}
    assert "dsh_honcho_sdk" in imported
    assert not imported & {"mcp", "httpx"}
