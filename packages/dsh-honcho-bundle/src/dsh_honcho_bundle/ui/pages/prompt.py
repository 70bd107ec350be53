"""Shows the block that a new session would get with a prompt. Nothing is recorded."""

import math
from dataclasses import dataclass

from starlette.responses import Response

from dsh_honcho import Filter, estimate_tokens
from dsh_honcho_bundle.ui.visit import Visit, route

_SESSION = "dsh-honcho:trial"


@dataclass(frozen=True, slots=True)
class Trial:
    """The outcome of trying a prompt."""

    block: str | None
    tokens: int


async def try_prompt(visit: Visit) -> Response:
    prompt = visit.typed("prompt")
    return visit.render("prompt.html", trial=await _try(visit, prompt) if prompt else None)


async def _try(visit: Visit, prompt: str) -> Trial:
    # Recall hides failures, and its deadline assumes a loaded index and model. Searching first
    # raises any error and loads both.
    await visit.viewer.lookup.search(visit.scope, "", Filter(), 1)
    session = visit.viewer.memory.session(_SESSION, project=visit.project)
    block = await session.recall(prompt, context=(), log=False)
    return Trial(block, math.ceil(estimate_tokens(block or "")))


ROUTES = [route("GET", "/projects/{project}/try", try_prompt)]
