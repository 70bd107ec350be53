"""dsh-agent-memory: a turn of one session comes back as a block in the next."""

import asyncio

from dsh_agent_memory import AgentMemory, AgentMemorySettings
from dsh_honcho import Caller, Scope
from dsh_honcho.testing import FakeMemory


async def main() -> None:
    settings = AgentMemorySettings(capture="completed-root-turns", recall="first-root-step")
    agent, scope = AgentMemory(FakeMemory(), settings), Scope("dsh", "user", "billing")
    await agent.capture(Caller(scope, "monday"), user="Staging is on port 5433.", assistant="OK.")
    print(await agent.recall(Caller(scope, "friday"), "Which port is staging on?"))


asyncio.run(main())
