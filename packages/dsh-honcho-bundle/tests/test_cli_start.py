"""Help for every command, and a start that loads only what the command needs."""

import os
import subprocess
import sys
from importlib import import_module
from pkgutil import iter_modules

import pytest
from typer.main import get_group

from dsh_honcho_bundle import cli as bundle_cli
from dsh_honcho_launcher.cli import COMMANDS, load_command


def imported_by(cli, *arguments):
    report = cli(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"})
    return {line.rpartition("|")[2].strip() for line in report.stderr.splitlines()}


def test_the_table_lists_every_command_with_its_module_and_summary():
    modules = [f".{module.name}" for module in iter_modules(bundle_cli.__path__)]
    defined = {
        name: (module, command.help.splitlines()[0])
        for module in [*modules, "dsh_honcho_launcher.mcp"]
        if not module.startswith("._")
        for name, command in get_group(
            import_module(module, bundle_cli.__name__).commands
        ).commands.items()
    }
    assert defined == COMMANDS


def test_help_lists_everyday_commands_first_and_does_not_load_the_bundle(cli):
    shown = cli("--help").stdout
    assert shown.index("Everyday commands:") < shown.index("  search ") < shown.index("Setup:")
    assert all(f"\n  {name} " in shown for name in COMMANDS)
    assert not imported_by(cli, "--help") & {"dsh_honcho_bundle", "dsh_honcho", "pydantic", "rich"}


def test_a_configuration_file_may_have_a_command_s_name(cli, config_file):
    config_file().rename("list")
    assert (
        "Recorded note" in cli("--config", "list", "record", "Deploys go out on Tuesdays.").stdout
    )


def test_only_the_worker_changes_the_process_before_its_imports(home):
    (home / "pydantic.py").write_text("import gc\nraise SystemExit(str(gc.get_threshold()[0]))")

    def threshold(*arguments):
        environ = {**os.environ, "PYTHONPATH": str(home)}
        done = subprocess.run(
            [sys.executable, *arguments], env=environ, capture_output=True, check=False
        )
        return int(done.stderr)

    assert threshold("-m", "dsh_honcho_bundle.dsh") == 100_000
    assert threshold("-c", "import dsh_honcho_bundle") < 100_000


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_help_with_an_example(name):
    command = load_command(name)
    for leaf in getattr(command, "commands", {name: command}).values():
        assert leaf.help
        assert f"dsh-honcho {name}" in leaf.epilog


def test_a_mistyped_command_is_compared_with_all(cli):
    assert "Did you mean 'search'?" in cli("serch", "status", status=2).stderr


def test_status_loads_nothing_that_is_switched_off(cli):
    imported = imported_by(cli, "status")
    assert "dsh_honcho_sdk" in imported
    assert not imported & {"mcp", "httpx", "ruamel.yaml", "tomlkit"}


@pytest.mark.parametrize("arguments", [["status"], ["list"], ["record", "Invoices: Postgres."]])
def test_everyday_commands_load_no_administration_artifacts_or_delivery(cli, arguments):
    imported = imported_by(cli, *arguments)
    assert "dsh_honcho_sdk" in imported
    unused = {"dsh_honcho_sdk.admin", "dsh_artifact_memory", "dsh_honcho_sdk._honcho.remote"}
    assert not imported & unused


def test_help_shows_no_python_types(cli):
    for command, usage in [("search", "QUERY..."), ("forget", "[ID]..."), ("import", "PATH...")]:
        shown = cli.inline(command, "--help").stdout
        assert shown.splitlines()[0].endswith(f"[OPTIONS] {usage}")
        assert "list[" not in shown
    assert "--tag TEXT" in cli.inline("artifacts", "add", "--help").stdout
