"""One request as a page sees it, and the routes that turn pages into Starlette's endpoints."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, Literal

from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from dsh_honcho import DshHonchoError, InputError, Scope, StorageError, is_id
from dsh_honcho_bundle._errors import presentable
from dsh_honcho_bundle.ui.rendering import address, render, root_of
from dsh_honcho_bundle.ui.viewer import Viewer
from dsh_honcho_sdk.admin import Admin

_MAX_PAGE_DIGITS = 6
_NOT_FOUND = ("unknown_session", "unknown_source_id", "unknown_rule")


class Visit:
    """A request, with the project that its address names."""

    def __init__(self, request: Request) -> None:
        self.request, self.query = request, request.query_params
        self.viewer: Viewer = request.app.state.viewer
        self.admin: Admin = self.viewer.admin
        self.project: str = request.path_params.get("project", "")
        self.project_name = self.project
        self.form = QueryParams()
        """The fields of a POST."""

    async def load(self) -> None:
        self.form = QueryParams(await self.request.body())
        if self.project:
            with suppress(StorageError):  # The health page must open on a damaged store too.
                self.project_name = await self.admin.lookup.project_name(self.scope)
            self.viewer.warm(self.scope)

    @property
    def scope(self) -> Scope:
        return self.viewer.scope(self.project)

    @property
    def page(self) -> int:
        """The requested page number, starting at 1."""
        text = self.query.get("page", "")
        return max(1, int(text)) if text.isdecimal() and len(text) <= _MAX_PAGE_DIGITS else 1

    def typed(self, name: str) -> str:
        """Return a text field of the form or the query. Browsers send its line ends as CRLF."""
        return self.form.get(name, self.query.get(name, "")).replace("\r\n", "\n").strip()

    def render(
        self, template: str, /, error: DshHonchoError | None = None, **values: Any
    ) -> Response:
        """Fill a page. With `error`, it says what went wrong, and has the status for that."""
        frame = {
            "project": self.project,
            "project_name": self.project_name,
            "config": self.viewer.config,
            "page": self.page,
            "done": self.query.get("done"),
            "typed": self.typed,
            "error": error,
        }
        return render(self.request, template, _status_of(error), **frame, **values)

    def redirect(self, page: str = "", anchor: str = "", /, **query: object) -> Response:
        """Go on to a page of the project. `done` in the query names a message to show there."""
        target = address(root_of(self.request), self.project, page, **query)
        return RedirectResponse(f"{target}#{anchor}" if anchor else target, 303)


def route(
    method: Literal["GET", "POST"], path: str, page: Callable[[Visit], Awaitable[Response]]
) -> Route:
    """Serve `page`. A failure is shown as a cause and a next step, and is not logged."""

    async def endpoint(request: Request) -> Response:
        visit = Visit(request)
        if visit.project and not is_id(visit.project):
            return render(request, "refused.html", 404, reason="not_found")
        try:
            await visit.load()
            return await page(visit)
        except Exception as error:  # noqa: BLE001 - a traceback could quote a memory.
            return visit.render("error.html", presentable(error))

    return Route(path, endpoint, methods=[method])


def _status_of(error: DshHonchoError | None) -> int:
    if error is None:
        return 200
    if error.code in _NOT_FOUND:
        return 404
    return 400 if isinstance(error, InputError) else 500
