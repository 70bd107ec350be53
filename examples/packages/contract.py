"""dsh-honcho: code that takes any `Memory`, tried on the provider that ships for tests."""

import asyncio

from dsh_honcho import Draft, Memory, Part, Query, Scope
from dsh_honcho.testing import FakeMemory


async def main(memory: Memory) -> None:
    scope = Scope("dsh", "user", "billing")
    await memory.write(Draft(scope, "monday", (Part("note", "Staging is on port 5433."),)))
    print((await memory.search(scope, Query("staging"))).hits[0].text)


asyncio.run(main(FakeMemory()))
