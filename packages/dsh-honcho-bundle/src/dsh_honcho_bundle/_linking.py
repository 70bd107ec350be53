"""Links folders to projects in the configuration, and lists the folders of a project."""

from pathlib import Path

from dsh_honcho import InputError
from dsh_honcho_bundle._config import Config, parse_config, projects_of
from dsh_honcho_bundle._config_text import with_pin
from dsh_honcho_bundle._text_files import read_text, write_text


def link_folder(config_file: Path, folder: Path, project: str) -> Config:
    """Pin `folder` to `project` in the configuration file, and return the new configuration.

    The file keeps its comments, and is created if it is missing. What the folder's earlier project
    remembers stays there. A running DSH notices the link at its next start.
    """
    folder = folder.expanduser().resolve()
    if not folder.is_dir():
        raise InputError("invalid_folder", f"{folder} is not a folder.", "Check the path.")
    text = read_text(config_file) or ""
    if projects_of(parse_config(text, config_file)).resolve(folder, remember=False) is None:
        raise InputError(
            "excluded",
            f"{folder} is excluded from memory, so a link would have no effect.",
            "Take it out of `exclude` in the configuration first.",
        )
    text = with_pin(text, folder, project)
    config = parse_config(text, config_file)
    write_text(config_file, text)
    return config


def current_folders(config: Config, project: str) -> list[Path]:
    """List the known folders of `project` that still exist and still belong to it."""
    projects = projects_of(config)
    return [
        folder
        for folder in projects.folders_of(project)
        if folder.is_dir() and projects.resolve(folder, remember=False) == project
    ]
