"""Replays a history through the Python API: recall for each prompt, then capture of its turn."""

from dataclasses import dataclass
from pathlib import Path

from dsh_honcho_bundle import Config, open_memory
from evaluation.sessions.projects import Project

NEUTRAL_PROMPT = "Hello."


@dataclass(frozen=True)
class Blocks:
    """What a memory gave the model. An empty text is no block."""

    turns: list[str]
    questions: list[str]
    neutral: str
    """For `NEUTRAL_PROMPT`, in a new session at the end."""


async def replay(project: Project, folder: Path, model: str) -> Blocks:
    config = Config.model_validate(
        {
            "provider": {"stateRoot": folder, "embeddingModel": model},
            "agentMemory": {
                "capture": "completed-root-turns",
                "recall": "first-root-step",
                "recallTimeoutMs": 60_000,  # This measures quality, on a machine that may be busy.
            },
        }
    )
    async with open_memory(config, background=False) as memory:

        async def recall(session: str, prompt: str) -> str:
            return await memory.session(session, project="replayed").recall(prompt) or ""

        turns = []
        for turn in project.turns:
            turns.append(await recall(turn.session, turn.user))
            await memory.session(turn.session, project="replayed").capture(
                user=turn.user, assistant=turn.assistant, created_at=turn.created_at
            )
        questions = [await recall(f"new {n}", q.text) for n, q in enumerate(project.questions)]
        return Blocks(turns, questions, await recall("neutral", NEUTRAL_PROMPT))
