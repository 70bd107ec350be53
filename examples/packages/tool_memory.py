"""dsh-tool-memory: the model's tools, called as a host would call them."""

import asyncio

from dsh_honcho import Caller, Scope
from dsh_honcho.testing import FakeMemory
from dsh_tool_memory import ToolMemory, ToolSettings


async def main() -> None:
    tools = {tool.name: tool for tool in ToolMemory(FakeMemory(), ToolSettings()).tools}
    caller = Caller(Scope("dsh", "user", "billing"), "monday")
    await tools["memory_record"].call(caller, {"note": "Staging is on port 5433."})
    print(await tools["memory_search"].call(caller, {"query": "staging"}))


asyncio.run(main())
