"""The list of a project's sessions, and one session as a conversation."""

from starlette.responses import Response

from dsh_honcho_bundle.ui.visit import Visit, route

_SESSIONS_PER_PAGE, _TURNS_PER_PAGE = 25, 10


async def list_sessions(visit: Visit) -> Response:
    offset = (visit.page - 1) * _SESSIONS_PER_PAGE
    sessions = await visit.admin.overview.sessions(visit.scope, _SESSIONS_PER_PAGE + 1, offset)
    return visit.render(
        "sessions.html",
        sessions=sessions[:_SESSIONS_PER_PAGE],
        has_more=len(sessions) > _SESSIONS_PER_PAGE,
    )


async def show_session(visit: Visit) -> Response:
    id_, offset = visit.query.get("id", ""), (visit.page - 1) * _TURNS_PER_PAGE
    conversation = await visit.admin.overview.conversation(
        visit.scope, id_, _TURNS_PER_PAGE, offset
    )
    last_page = max(1, -(-conversation.total // _TURNS_PER_PAGE))
    if visit.page > last_page:  # Turns have been forgotten since the link was made.
        return visit.redirect("session", id=id_, page=last_page)
    prompts = [exchange[0] for exchange in conversation.exchanges]
    return visit.render(
        "session.html",
        conversation=conversation,
        offset=offset,
        last_page=last_page,
        recalls=await visit.admin.recalls.of_turns(visit.scope, id_, prompts),
    )


async def go_to_turn(visit: Visit) -> Response:
    """Open a memory's session at the page and the place where it was said."""
    position = await visit.admin.overview.position(visit.scope, visit.query.get("id", ""))
    session, index = position.record.session, position.index
    if index is None:
        return visit.redirect("session", "digest", id=session)
    page = index // _TURNS_PER_PAGE + 1
    return visit.redirect("session", f"turn-{index + 1}", id=session, page=page)


ROUTES = [
    route("GET", "/projects/{project}", list_sessions),
    route("GET", "/projects/{project}/session", show_session),
    route("GET", "/projects/{project}/turn", go_to_turn),
]
