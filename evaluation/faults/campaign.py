"""The fault campaign: does every acknowledged turn reach Honcho once, and in order?

Four processes write to one `stateRoot` and are killed at random, while their disk fills up, files
in the outbox are damaged and Honcho misbehaves. The seed fixes the choice of faults; where each
strikes also depends on timing. It needs Linux or macOS.
"""

import asyncio
import json
import os
import random
import sys
import time
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from dsh_honcho_sdk import Provider, ProviderSettings
from dsh_honcho_sdk.admin import Admin
from dsh_honcho_sdk.testing import Fault, Request, StandInHoncho
from evaluation.faults.writer import SCOPE, turn

_WRITERS = 4
_ENVIRON = {"HONCHO_API_KEY": "synthetic"}
_FAULT_CHANCE = 0.2
_FAULTS = {
    "lost reply": Fault.lost_reply(),
    "late commit": Fault.late_commit(0.3),
    "401": Fault.status(401),
    "429": Fault.status(429, retry_after=0.2),
    "500": Fault.status(500),
    "500 after commit": Fault.status(500, commit=True),
    "502 after commit": Fault.status(502, commit=True),
    "503": Fault.status(503),
    "504": Fault.status(504),
}


@dataclass(frozen=True)
class Outcome:
    acknowledged: int
    lost: int
    stored_twice: int
    reordered: int
    lost_locally: int
    pending: int
    faults: dict[str, int]
    seconds: int

    @property
    def is_clean(self) -> bool:
        return not any(
            (self.lost, self.stored_twice, self.reordered, self.lost_locally, self.pending)
        )


class _Campaign:
    def __init__(self, settings: ProviderSettings, seed: int) -> None:
        self._settings, self._seed = settings, seed
        self._network = random.Random(f"{seed} network")
        self.faults: Counter[str] = Counter()

    def fault(self, request: Request) -> Fault | None:
        chance = _FAULT_CHANCE if request.route == "add_messages" else _FAULT_CHANCE / 4
        if self._network.random() >= chance:
            return None
        name = self._network.choice(list(_FAULTS))
        self.faults[name] += 1
        return _FAULTS[name]

    async def write(self, writer: int, turns: int) -> None:
        """Start and kill one writer's processes until all its turns are acknowledged."""
        chance, done = random.Random(f"{self._seed} writer {writer}"), 0
        while done < turns:
            job = {
                "settings": self._settings.model_dump_json(by_alias=True),
                "writer": writer,
                "start": done,  # A turn that was cut short is written again, as a host would.
                "stop": turns,
                "seed": chance.getrandbits(32),
            }
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-m", "evaluation.faults.writer", json.dumps(job)),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                cwd=Path(__file__).parents[2],
                env=os.environ | _ENVIRON,
            )
            assert process.stdout
            await process.stdout.readline()
            await asyncio.sleep(chance.uniform(0.1, 3))
            if process.returncode is not None:
                raise RuntimeError("A writer crashed.")
            process.kill()
            printed = (await process.communicate())[0].split()
            done += printed.count(b"acknowledged")
            self.faults.update({"kill -9": 1, "full disk": printed.count(b"refused")})

    async def damage_files(self) -> None:
        chance = random.Random(f"{self._seed} files")
        while True:
            await asyncio.sleep(chance.uniform(0, 1))
            paths = sorted(self._settings.state_root.glob("outbox/pending/*.json"))
            if not paths:
                continue
            with suppress(FileNotFoundError), chance.choice(paths).open("r+b") as file:
                whole = file.read()
                altered = whole.replace(b"Prompt", b"Prompz")
                file.seek(0)
                file.write(chance.choice([b"", whole[:100], bytes(len(whole)), altered]))
                file.truncate()
                self.faults["damaged file"] += 1


async def run(folder: Path, turns: int, seed: int) -> Outcome:
    started_at, each = time.monotonic(), turns // _WRITERS
    with StandInHoncho([SCOPE.workspace], key=_ENVIRON["HONCHO_API_KEY"]) as honcho:
        settings = ProviderSettings(
            state_root=folder.resolve() / "state",
            embedding_model="",
            base_url=honcho.url,
            workspace_id=SCOPE.workspace,
            user_peer_id=SCOPE.human,
            late_commit_ms=2000,
        )
        campaign = _Campaign(settings, seed)
        honcho.fault = campaign.fault
        async with asyncio.TaskGroup() as group:
            damaging = group.create_task(campaign.damage_files())
            writers = [group.create_task(campaign.write(w, each)) for w in range(_WRITERS)]
            await asyncio.wait(writers)
            damaging.cancel()
        honcho.fault = None
        async with Provider(settings, environ=_ENVIRON, background=False) as provider:
            pending = await Admin(provider).deliveries.flush()
            kept = (await provider.status(SCOPE)).memories or 0
    stored = [(one["metadata"]["dsh_session_id"], one["content"]) for one in honcho.messages()]
    drafts = [turn(writer, number) for writer in range(_WRITERS) for number in range(each)]
    written = [(draft.session, part.text) for draft in drafts for part in draft.parts]
    return Outcome(
        acknowledged=len(drafts),
        lost=len(set(written) - set(stored)),
        stored_twice=len(stored) - len(set(stored)),
        reordered=_count_reordered(written, stored),
        lost_locally=len(written) - kept,
        pending=pending,
        faults=dict(sorted(campaign.faults.items())),
        seconds=round(time.monotonic() - started_at),
    )


def _count_reordered(written: list[tuple[str, str]], stored: list[tuple[str, str]]) -> int:
    """Count the messages that were stored right after a later one of their session."""
    rank = {message: place for place, message in enumerate(written)}
    sessions = defaultdict(list)
    for message in stored:
        sessions[message[0]].append(rank[message])
    return sum(a > b for ranks in sessions.values() for a, b in pairwise(ranks))
