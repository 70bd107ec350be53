"""Search, which lists the newest memories until something is typed."""

from datetime import datetime
from typing import get_args

from markupsafe import Markup
from starlette.responses import Response

from dsh_honcho import Filter, Hit, InputError, parse_time
from dsh_honcho_bundle._rows import RoleName
from dsh_honcho_bundle.ui.markup import one_line, with_code, with_marks
from dsh_honcho_bundle.ui.visit import Visit, route
from dsh_honcho_sdk.admin import matched_excerpt, matched_spans, readable_text

_PAGE_SIZE, _MAX_PAGES = 20, 10
_EXCERPT_CHARS, _MARKED_QUERY_CHARS = 280, 300
_KINDS: dict[str, RoleName] = {role: role for role in get_args(RoleName)}


async def search(visit: Visit) -> Response:
    asked = {name: visit.typed(name) for name in ("q", "kind", "since", "until")}
    if visit.page > _MAX_PAGES:
        return visit.redirect("search", **asked, page=_MAX_PAGES)
    try:
        since, until = _day(asked["since"]), _day(asked["until"], end_of_day=True)
    except InputError as error:
        return visit.render(
            "search.html", error, asked=asked, kinds=_KINDS, results=[], has_more=False
        )
    only, limit = Filter(since, until, _KINDS.get(asked["kind"])), visit.page * _PAGE_SIZE
    if words := asked["q"]:
        words, found = await visit.admin.lookup.search(visit.scope, words, only, limit)
        hits, has_more = found.hits, found.truncated
    else:
        newest = await visit.admin.list(visit.scope, only, limit + 1)
        hits, has_more = tuple(Hit(each, each.text) for each in newest), len(newest) > limit
    shown = [each for hit in hits[limit - _PAGE_SIZE : limit] for each in (hit, *hit.corrected)]
    corrected = {old.record.source_id for hit in hits for old in hit.corrected}
    replaced = await visit.admin.lookup.superseding(visit.scope, (hit.record for hit in shown))
    return visit.render(
        "search.html",
        asked=asked,
        kinds=_KINDS,
        results=[(hit.record, _excerpt(words[:_MARKED_QUERY_CHARS], hit)) for hit in shown],
        outdated=corrected | replaced.keys(),
        has_more=has_more,
        is_last_page=visit.page == _MAX_PAGES,
    )


def _day(text: str, *, end_of_day: bool = False) -> datetime | None:
    try:
        return parse_time(text, end_of_day=end_of_day) if text else None
    except ValueError:
        raise InputError(
            "invalid_arguments", "That is not a date.", "Write it like 2026-03-05."
        ) from None


def _excerpt(query: str, hit: Hit) -> Markup:
    text = readable_text(hit.record) if hit.record.item else hit.text
    text = one_line(text if query else text[: 2 * _EXCERPT_CHARS])
    excerpt = matched_excerpt(query, text, _EXCERPT_CHARS)
    return with_code(with_marks(excerpt, matched_spans(query, excerpt)))


ROUTES = [route("GET", "/projects/{project}/search", search)]
