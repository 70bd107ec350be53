"""Shows the block that a new session would get with a prompt, and why. Nothing is recorded."""

from starlette.responses import Response

from dsh_honcho import Filter
from dsh_honcho_bundle._explanation import Explanation
from dsh_honcho_bundle.ui.language import preferred
from dsh_honcho_bundle.ui.visit import Visit, route

_SESSION = "dsh-honcho:trial"


async def try_prompt(visit: Visit) -> Response:
    if not (prompt := visit.typed("prompt")):
        return visit.render("prompt.html", block=None, explanation=None)
    # Recall swallows errors, and its timeout assumes that the index and the model are loaded. So
    # search first, which loads both and raises any error.
    await visit.admin.lookup.search(visit.scope, "", Filter(), 1)
    session = visit.viewer.memory.session(_SESSION, project=visit.project)
    trial = await session.explain(prompt, context=())
    explained = await visit.admin.recalls.explain(visit.scope, trial.recall)
    language = preferred(visit.request.headers.get("accept-language", ""))
    explanation = Explanation(explained, language.text("format.language"))
    return visit.render("prompt.html", block=trial.block, explanation=explanation)


ROUTES = [route("GET", "/projects/{project}/try", try_prompt)]
