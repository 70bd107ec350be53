"""The rules that open each session: their list, and adding, editing and removing one."""

from starlette.responses import Response

from dsh_honcho import DshHonchoError
from dsh_honcho_bundle.ui.visit import Visit, route

_PAGE_SIZE = 40


async def list_rules(visit: Visit, error: DshHonchoError | None = None) -> Response:
    rules = (await visit.admin.rules(visit.scope))[(visit.page - 1) * _PAGE_SIZE :]
    removed = visit.viewer.removed_rules.get(visit.project)
    return visit.render(
        "rules.html",
        error,
        rules=rules[:_PAGE_SIZE],
        has_more=len(rules) > _PAGE_SIZE,
        removed=removed if removed and removed.id == visit.query.get("removed") else None,
        sources=await visit.admin.rule_editor.sources(visit.scope),
    )


async def add(visit: Visit) -> Response:
    try:
        everywhere = "everywhere" in visit.form
        await visit.admin.add_rule(visit.scope, visit.typed("text"), everywhere=everywhere)
    except DshHonchoError as error:
        return await list_rules(visit, error)
    return visit.redirect("rules", done="rule_added")


async def show_rule(visit: Visit, error: DshHonchoError | None = None) -> Response:
    rule = await visit.admin.rule_editor.get(visit.scope, visit.query.get("id", ""))
    return visit.render("rule.html", error, rule=rule)


async def edit(visit: Visit) -> Response:
    id_, everywhere = visit.query.get("id", ""), "everywhere" in visit.form
    try:
        editor = visit.admin.rule_editor
        await editor.edit(visit.scope, id_, visit.typed("text"), everywhere=everywhere)
    except DshHonchoError as error:
        return await show_rule(visit, error)
    return visit.redirect("rules", page=visit.query.get("page"), done="rule_saved")


async def remove(visit: Visit) -> Response:
    rule = await visit.admin.remove_rule(visit.scope, visit.query.get("id", ""))
    visit.viewer.removed_rules[visit.project] = rule
    return visit.redirect("rules", page=visit.query.get("page"), removed=rule.id)


ROUTES = [
    route("GET", "/projects/{project}/rules", list_rules),
    route("POST", "/projects/{project}/rules", add),
    route("GET", "/projects/{project}/rule", show_rule),
    route("POST", "/projects/{project}/rule", edit),
    route("POST", "/projects/{project}/rule/remove", remove),
]
