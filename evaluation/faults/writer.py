"""One process of the fault campaign: it writes turns, and prints each that is acknowledged."""

import asyncio
import json
import random
import resource
import sys

from dsh_honcho import Draft, Part, Scope, StorageError
from dsh_honcho_sdk import Provider, ProviderSettings

SCOPE = Scope("campaign", "synthetic_human", "synthetic_project")
_SESSIONS = 5
_FULL_DISK_CHANCE = 0.01
_ROOM_LEFT = (0, 300, 4096)
"""Free bytes on the full disk: none, half a delivery file, or a whole one but no store commit."""


def turn(writer: int, number: int) -> Draft:
    session = f"session-{writer}-{number % _SESSIONS}"
    parts = Part("user", f"Prompt {number}"), Part("assistant", f"Reply {number}")
    return Draft(SCOPE, session, parts, key=str(number))


async def _fill_disk(chance: random.Random) -> None:
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (chance.choice(_ROOM_LEFT), usual[1]))
    await asyncio.sleep(chance.uniform(0.05, 0.2))
    resource.setrlimit(resource.RLIMIT_FSIZE, usual)


async def _write(settings: str, writer: int, start: int, stop: int, seed: int) -> None:
    chance, full_disk = random.Random(seed), None
    async with Provider(ProviderSettings.model_validate_json(settings)) as provider:
        print("ready", flush=True)
        number = start
        while number < stop:
            if (not full_disk or full_disk.done()) and chance.random() < _FULL_DISK_CHANCE:
                full_disk = asyncio.create_task(_fill_disk(chance))
            try:
                await provider.write(turn(writer, number))
            except StorageError:
                print("refused", flush=True)
            else:
                print("acknowledged", flush=True)
                number += 1
            await asyncio.sleep(chance.uniform(0, 0.04))
        await asyncio.to_thread(sys.stdin.read)  # It goes on delivering until it is killed.


if __name__ == "__main__":
    asyncio.run(_write(**json.loads(sys.argv[1])))
