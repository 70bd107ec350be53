"""The worker, over a provider whose tool searches never end. It notes what it is asked."""

import dataclasses
import sys
from pathlib import Path

import anyio

from dsh_honcho.testing import FakeMemory
from dsh_honcho_bundle import _memory
from dsh_honcho_bundle.dsh._process import main


class Slow(FakeMemory):
    async def prepare(self, scope):
        (Path(sys.argv[-1]).parent / f"{scope.project}.prepared").touch()

    async def search(self, scope, query):
        if query.purpose == "prompt":
            return await super().search(scope, query)
        folder = Path(sys.argv[-1]).parent
        (folder / f"{query.text}.started").touch()
        try:
            await anyio.sleep_forever()
        finally:
            (folder / f"{query.text}.cancelled").touch()


class Impatient(_memory.OpenMemory):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.tools = tuple(
            dataclasses.replace(tool, timeout=1 if tool.name == "memory_recall" else 120)
            for tool in self.tools
        )


if __name__ == "__main__":
    _memory.OpenMemory = Impatient
    main(Slow())
