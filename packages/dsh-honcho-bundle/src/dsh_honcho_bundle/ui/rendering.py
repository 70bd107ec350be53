"""Fills the templates, and builds the addresses that they link to."""

from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from starlette.requests import Request
from starlette.responses import HTMLResponse

from dsh_honcho import short_id
from dsh_honcho_bundle.ui import markup
from dsh_honcho_bundle.ui.language import local, preferred
from dsh_honcho_sdk.admin import is_reserved_session, readable_text, short_session_id

templates = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.filters |= {
    "local": local,
    "markdown": markup.markdown,
    "number": "{:,}".format,
    "one_line": markup.one_line,
    "readable": readable_text,
    "short_id": short_id,
    "short_session_id": short_session_id,
    "with_code": markup.with_code,
}
templates.tests["reserved_session"] = is_reserved_session


def root_of(request: Request) -> str:
    """Return the secret path that all pages are under, or "" if the request is not under it."""
    return str(request.scope.get("root_path", ""))


def address(root: str, project: str, page: str = "", /, **query: object) -> str:
    """Return the address of one of a project's pages.

    The ids of sessions and memories go in the query: a browser would rewrite `..` in a path.
    """
    return with_query(f"{root}/projects/{quote(project, safe='')}{page and '/'}{page}", **query)


def with_query(path: str, /, **query: object) -> str:
    """Add to `path` the values that are not empty."""
    given = {name: value for name, value in query.items() if value}
    return f"{path}?{urlencode(given, doseq=True)}" if given else path


templates.globals["with_query"] = with_query


def render(request: Request, template: str, status: int = 200, /, **values: Any) -> HTMLResponse:
    """Fill a template in the browser's language."""
    language = preferred(request.headers.get("accept-language", ""))
    root = root_of(request)
    common = {
        "language": language,
        "t": language.text,
        "root": root,
        "address": partial(address, root),
    }
    return HTMLResponse(templates.get_template(template).render(common | values), status)
