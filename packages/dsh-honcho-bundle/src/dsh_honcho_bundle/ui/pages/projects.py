"""The list of projects, and a project's name and folders."""

import asyncio
from contextlib import suppress
from pathlib import Path

from starlette.responses import Response

from dsh_honcho import DshHonchoError, InputError
from dsh_honcho_bundle._config import Config, projects_of
from dsh_honcho_bundle._linking import current_folders, link_folder
from dsh_honcho_bundle.ui.visit import Visit, route

_PAGE_SIZE = 30


async def list_projects(visit: Visit) -> Response:
    start = (visit.page - 1) * _PAGE_SIZE
    projects = (await visit.admin.overview.projects())[start:]
    if projects:
        visit.viewer.warm(visit.viewer.scope(projects[0].id))
    return visit.render(
        "projects.html",
        projects=projects[:_PAGE_SIZE],
        has_more=len(projects) > _PAGE_SIZE,
        working_project=_working_project(visit.viewer.config),
    )


async def show_settings(visit: Visit, error: DshHonchoError | None = None) -> Response:
    folders = await asyncio.to_thread(current_folders, visit.viewer.config, visit.project)
    return visit.render("settings.html", error, folders=folders)


async def rename(visit: Visit) -> Response:
    try:
        await visit.admin.overview.rename_project(visit.project, visit.typed("name"))
    except DshHonchoError as error:
        return await show_settings(visit, error)
    return visit.redirect("settings", done="renamed")


async def link(visit: Visit) -> Response:
    viewer, typed = visit.viewer, visit.typed("folder")
    try:
        if not (typed.isprintable() and (typed.startswith("~/") or Path(typed).is_absolute())):
            raise InputError("invalid_folder", "That is not a full path.", "Check the path.")
        viewer.config = link_folder(viewer.config_file, Path(typed), visit.project)
    except DshHonchoError as error:
        return await show_settings(visit, error)
    return visit.redirect("settings", done="linked")


def _working_project(config: Config) -> str | None:
    with suppress(DshHonchoError, OSError):  # The working folder may have been deleted.
        return projects_of(config).resolve(Path.cwd(), remember=False)
    return None


ROUTES = [
    route("GET", "/", list_projects),
    route("GET", "/projects/{project}/settings", show_settings),
    route("POST", "/projects/{project}/settings/name", rename),
    route("POST", "/projects/{project}/settings/folders", link),
]
