"""The commands that list, add and remove the user's standing rules."""

from typing import Annotated

import typer

from dsh_honcho import Json, Rule
from dsh_honcho_bundle._config import load_config
from dsh_honcho_bundle.cli._admin import in_project
from dsh_honcho_bundle.cli._options import AsJson
from dsh_honcho_bundle.cli._output import local_time, say, say_json, warn
from dsh_honcho_launcher.options import ConfigFile, Project, examples, pass_config_down

commands = typer.Typer()
rules = typer.Typer(no_args_is_help=True)
commands.add_typer(rules, name="rules")


@rules.callback(epilog=examples("rules list", 'rules add "Use uv, not pip."'))
def _rules_group(context: typer.Context, config_file: ConfigFile = None) -> None:
    """List, add and remove the rules that open each session."""
    pass_config_down(context, config_file)


@rules.command("list", epilog=examples("rules list", "rules list --json"))
def list_(project: Project = None, as_json: AsJson = False, config_file: ConfigFile = None) -> None:
    """List the rules that hold in this project, the most important first."""
    found = in_project(
        load_config(config_file), project, lambda admin, cli: admin.rules(cli.caller.scope)
    )
    if as_json:
        say_json([_row(rule) for rule in found])
    elif found:
        say("\n".join(map(_lines, found)))
    else:
        warn('No rules. State one in a prompt, or run `dsh-honcho rules add "TEXT"`.')


@rules.command(
    epilog=examples('rules add "Use uv, not pip."', 'rules add "Reply in German." --everywhere')
)
def add(
    text: Annotated[str, typer.Argument(metavar="TEXT", help="The rule, in your own words.")],
    everywhere: Annotated[
        bool, typer.Option("--everywhere", help="Make it hold in all of your projects.")
    ] = False,
    project: Project = None,
    as_json: AsJson = False,
    config_file: ConfigFile = None,
) -> None:
    """Add a rule. It replaces an earlier rule that it contradicts."""
    rule = in_project(
        load_config(config_file),
        project,
        lambda admin, cli: admin.add_rule(cli.caller.scope, text, everywhere=everywhere),
    )
    _report("Added", rule, as_json)


@rules.command(epilog=examples("rules remove 3fa85f64"))
def remove(
    id: Annotated[str, typer.Argument(metavar="ID", help="The id that `rules list` shows.")],
    project: Project = None,
    as_json: AsJson = False,
    config_file: ConfigFile = None,
) -> None:
    """End a rule, here and on your other machines.

    The conversation in which you said it stays, and saying it again brings the rule back.
    """
    rule = in_project(
        load_config(config_file),
        project,
        lambda admin, cli: admin.remove_rule(cli.caller.scope, id),
    )
    _report("Removed", rule, as_json)


def _report(done: str, rule: Rule, as_json: bool) -> None:
    if as_json:
        say_json(_row(rule))
    else:
        say(f"{done} rule {rule.id}{' for all projects' if rule.everywhere else ''}: {rule.text}")


def _row(rule: Rule) -> Json:
    return {
        "id": rule.id,
        "text": rule.text,
        "said_at": rule.said_at.isoformat(),
        "times_said": rule.times_said,
        "everywhere": rule.everywhere,
    }


def _lines(rule: Rule) -> str:
    times = "once" if rule.times_said == 1 else f"{rule.times_said} times"
    reach = "all projects" if rule.everywhere else "this project"
    return f"{rule.id}  {local_time(rule.said_at)}  said {times}  {reach}\n  {rule.text}"
