"""Replays a history through the Python API: recall for each prompt, then capture of its turn.

If the project has digests, those of a session are imported after its last turn.
"""

import io
import sys
from dataclasses import dataclass
from pathlib import Path

from dsh_honcho import InputError
from dsh_honcho_bundle import Config, OpenMemory, open_memory
from dsh_honcho_bundle._importing.importer import Importer
from dsh_honcho_sdk.admin import Admin
from evaluation.sessions.digests import SCOPE, rows_after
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
            return await memory.session(session, project=SCOPE.project).recall(prompt) or ""

        turns = []
        for turn in project.turns:
            turns.append(await recall(turn.session, turn.user))
            await memory.session(turn.session, project=SCOPE.project).capture(
                user=turn.user,
                assistant=turn.assistant,
                turn_id=str(turn.number),
                created_at=turn.created_at,
            )
            if rows := rows_after(turn, project.items):
                await _import(memory, rows)
        questions = [await recall(f"new {n}", q.text) for n, q in enumerate(project.questions)]
        return Blocks(turns, questions, await recall("neutral", NEUTRAL_PROMPT))


async def _import(memory: OpenMemory, rows: bytes) -> None:
    def report(place: str, error: InputError) -> None:
        print(f"A digest item was refused: {error.code}.", file=sys.stderr)

    admin = Admin(memory.provider)
    intake = admin.start_import(report)
    importer = Importer(memory, admin, intake, report, default=None, into=None)
    await importer.read("digests", io.BufferedReader(io.BytesIO(rows)), len(rows))
    await intake.finish()
