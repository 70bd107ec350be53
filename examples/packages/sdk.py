"""dsh-honcho-sdk: memory that outlives its provider, searched by words."""

import asyncio
from pathlib import Path
from tempfile import TemporaryDirectory

from dsh_honcho import Draft, Part, Query, Scope
from dsh_honcho_sdk import Provider, ProviderSettings


async def main(settings: ProviderSettings) -> None:
    scope = Scope("dsh", "user", "billing")
    async with Provider(settings) as memory:
        await memory.write(Draft(scope, "monday", (Part("note", "Staging is on port 5433."),)))
    async with Provider(settings) as memory:
        print((await memory.search(scope, Query("staging"))).hits[0].text)


with TemporaryDirectory() as folder:
    asyncio.run(main(ProviderSettings(state_root=Path(folder).resolve(), embedding_model="")))
