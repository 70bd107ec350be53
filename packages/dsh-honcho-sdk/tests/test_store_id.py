"""`Status.store_id` tells a consumer that the store was replaced."""

import shutil

from dsh_honcho_sdk import Provider


async def test_the_id_lasts_as_long_as_the_store(settings, project_of):
    async def store_id(*notes):
        async with Provider(settings, background=False) as provider:
            project = project_of(provider)
            for note in notes:
                await project.note(note)
            return (await provider.status(project.scope)).store_id

    assert await store_id() is None
    first = await store_id("One.")
    assert first == await store_id("Two.")
    shutil.rmtree(settings.state_root)
    assert await store_id("One.") not in (None, first)
