"""The store while it is closed, or taken away, under a provider that is at work."""

import asyncio
import shutil
import sys

import pytest

from dsh_honcho import Filter, StorageError
from dsh_honcho_sdk import Provider


async def test_a_write_that_meets_the_close_is_kept_or_clearly_refused(settings, project_of):
    kept = []

    async def write_on():
        while True:
            kept.append(await project.note("Deploys go out on Tuesdays."))

    async with Provider(settings) as provider:
        project = project_of(provider)
        await project.note("First.")
        writers = [asyncio.create_task(write_on()) for _ in range(4)]
        await asyncio.sleep(0.02)
    errors = await asyncio.gather(*writers, return_exceptions=True)
    assert {(type(error), error.code) for error in errors} == {(StorageError, "store_closed")}
    async with Provider(settings) as provider:
        assert len(await provider.history(project.scope, Filter(), 10**6)) == len(kept) + 1


@pytest.mark.skipif(sys.platform == "win32", reason="Windows does not delete an open file.")
async def test_a_deleted_store_takes_no_later_write_with_it(project, settings, project_of):
    await project.note("Deploys go out on Tuesdays.")
    assert await project.texts("deploys")
    shutil.rmtree(settings.state_root)
    await project.note("Invoices go out on Fridays.")
    async with Provider(settings) as provider:
        for reader in (project, project_of(provider)):
            assert await reader.texts("invoices") == ["Invoices go out on Fridays."]
            assert await reader.texts("deploys") == []
