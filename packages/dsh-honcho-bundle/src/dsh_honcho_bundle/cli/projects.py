"""The commands that list projects, link folders to them, and name them."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from dsh_honcho import InputError, Json, Scope
from dsh_honcho_bundle._config import Config, config_path, load_config, projects_of
from dsh_honcho_bundle._linking import current_folders, link_folder
from dsh_honcho_bundle._project_names import project_id
from dsh_honcho_bundle.cli._admin import in_store
from dsh_honcho_bundle.cli._options import AsJson
from dsh_honcho_bundle.cli._output import (
    counted_memories,
    local_time,
    note,
    say,
    say_json,
    say_table,
    warn,
)
from dsh_honcho_launcher.options import ConfigFile, examples, pass_config_down
from dsh_honcho_sdk.admin import Admin, ProjectSummary

commands = typer.Typer()
projects = typer.Typer()
commands.add_typer(projects, name="projects")

ProjectArgument = Annotated[
    str, typer.Argument(metavar="PROJECT", help="The project's id, or its name.")
]


@projects.callback(invoke_without_command=True, epilog=examples("projects", "projects --json"))
def _projects_group(
    context: typer.Context, as_json: AsJson = False, config_file: ConfigFile = None
) -> None:
    """List your projects, link a folder to one, or name one.

    Without a subcommand it lists them, and marks the working folder's project with *.
    """
    if context.invoked_subcommand:
        pass_config_down(context, config_file)
        return
    config = load_config(config_file)
    found = in_store(config, lambda admin: admin.overview.projects())
    here = projects_of(config).resolve(Path.cwd(), remember=False)
    if as_json:
        say_json([_project_json(config, each, here) for each in found])
    elif found:
        header = "PROJECT", "MEMORIES", "SESSIONS", "LAST", "WHERE"
        say_table(header, [_row(config, each, here) for each in found])
    else:
        warn("No project has memories yet. `dsh-honcho import ~/.dsh` brings in past sessions.")


@projects.command(epilog=examples("projects link billing", "projects link billing ~/src/web"))
def link(
    project: ProjectArgument,
    folder: Annotated[
        Path, typer.Argument(metavar="[FOLDER]", help="The folder to link.", show_default=False)
    ] = Path(),
    config_file: ConfigFile = None,
) -> None:
    """Make a folder, by default the working one, share a project's memory.

    It adds a line under [projects] in the configuration. An id that no project has starts a new
    project. What the folder has remembered so far stays under its earlier project.
    """
    config, file = load_config(config_file), config_path(config_file)

    async def look_up(admin: Admin) -> tuple[str, dict[str, int]]:
        sizes = {each.id: each.memories for each in await admin.overview.projects()}
        return await project_id(config, admin.provider, project), sizes

    id_, sizes = in_store(config, look_up)
    Scope(config.provider.workspace_id, config.provider.user_peer_id, id_)  # Validates the id.
    folder = folder.expanduser().resolve()
    earlier = projects_of(config).resolve(folder, remember=False)
    link_folder(file, folder, id_)
    size = f"has {counted_memories(sizes[id_])}" if sizes.get(id_) else "has no memories yet"
    say(f"Linked {folder} to {id_}, which {size}. DSH uses the link from its next start.")
    if earlier != id_ and (left := sizes.get(earlier or "")):
        note(
            f"Its earlier project keeps {counted_memories(left)}. To copy them over, run "
            f"`dsh-honcho export --project {earlier} | dsh-honcho import - --into {id_}`."
        )


@projects.command(epilog=examples("projects rename billing-6j23j7umpntiyv2f Billing"))
def rename(
    project: ProjectArgument,
    name: Annotated[str, typer.Argument(metavar="NAME", help='The new name, or "" for none.')],
    config_file: ConfigFile = None,
) -> None:
    """Give a project a name on this machine.

    Its id, which Honcho and your other machines use, stays the same.
    """
    config = load_config(config_file)

    async def work(admin: Admin) -> str:
        id_ = await project_id(config, admin.provider, project)
        if all(each.id != id_ for each in await admin.overview.projects()):
            raise InputError(
                "unknown_project",
                "No project with memories has that id or name.",
                "`dsh-honcho projects` lists them.",
            )
        await admin.overview.rename_project(id_, name)
        return id_

    id_ = in_store(config, work)
    say(f"{id_} is now called {name}." if name.strip() else f"{id_} has no name now.")


def _row(config: Config, project: ProjectSummary, here: str | None) -> tuple[str, ...]:
    folders = current_folders(config, project.id)
    remarks = [
        _shortened(folders[0]) if folders else "no known folder",
        len(folders) > 1 and f"+{len(folders) - 1}",
        project.name != project.id and f"(id {project.id})",
        project.pending and f"({project.pending:,} waiting for Honcho)",
        project.dead and f"({project.dead:,} set aside)",
    ]
    return (
        project.name + (" *" if project.id == here else ""),
        f"{project.memories:,}",
        f"{project.sessions:,}",
        local_time(project.last_activity) if project.last_activity else "never",
        " ".join(remark for remark in remarks if isinstance(remark, str)),
    )


def _shortened(folder: Path) -> str:
    home = Path.home()
    return str("~" / folder.relative_to(home) if folder.is_relative_to(home) else folder)


def _project_json(config: Config, project: ProjectSummary, here: str | None) -> Json:
    return asdict(project) | {
        "last_activity": project.last_activity and project.last_activity.isoformat(),
        "folders": [str(folder) for folder in current_folders(config, project.id)],
        "is_current": project.id == here,
    }
