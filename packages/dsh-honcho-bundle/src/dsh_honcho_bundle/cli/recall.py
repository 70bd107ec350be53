"""The command that tries automatic recall on a prompt."""

from typing import Annotated

import typer

from dsh_honcho import Query
from dsh_honcho_bundle._config import load_config
from dsh_honcho_bundle._explanation import Explanation
from dsh_honcho_bundle._session import Session
from dsh_honcho_bundle.cli._options import AsJson
from dsh_honcho_bundle.cli._output import note, say, say_json, warn
from dsh_honcho_bundle.cli._project import in_session
from dsh_honcho_launcher.options import ConfigFile, Project, examples
from dsh_honcho_sdk import Provider

commands = typer.Typer()


@commands.command(
    epilog=examples('recall "Add a migration for invoices."', 'recall "Where were we?" --explain')
)
def recall(
    prompt: Annotated[str, typer.Argument(metavar="PROMPT", help="What you would ask.")],
    explain: Annotated[
        bool,
        typer.Option("--explain", help="Also say why each memory was taken or left out."),
    ] = False,
    project: Project = None,
    as_json: AsJson = False,
    config_file: ConfigFile = None,
) -> None:
    """Show the memories that the model would get with a prompt.

    They are shown even while automatic recall is off. Nothing is recorded.
    """

    async def work(provider: Provider, session: Session) -> tuple[str | None, Explanation | None]:
        # Recall swallows errors, and its timeout assumes that the index and the model are loaded.
        # So search first, which loads both and raises any error.
        await session.memory.search(session.caller.scope, Query(prompt))
        if not explain:
            return await session.recall(prompt, log=False), None
        trial = await session.explain(prompt)
        explained = await provider.recalls.explain(session.caller.scope, trial.recall)
        return trial.block, Explanation(explained)

    config = load_config(config_file)
    if config.agent_memory.recall == "off":
        note("Recall is off, so DSH gets no block. `dsh-honcho install --recall` turns it on.")
    switched_on = config.agent_memory.model_copy(update={"recall": "first-root-step"})
    recalling = config.model_copy(update={"agent_memory": switched_on})
    block, explanation = in_session(recalling, project, work)
    if as_json:
        say_json({"block": block} | (explanation.to_json() if explanation else {}))
    elif explanation:
        _say_explained(block, explanation, switched_on.recall_max_tokens)
    elif block:
        say(block)
    else:
        warn("Nothing relevant: the model would get no block. --explain says why.")


def _say_explained(block: str | None, explanation: Explanation, budget: int) -> None:
    if not block:
        say(f"The model would get no block: {explanation.why_nothing_related}.")
    else:
        say(f"{block}\n\nThis block costs about {explanation.tokens:,} of {budget:,} tokens.")
        if explanation.remark:
            say(explanation.remark)
    for line in explanation.lines():
        say(line)
