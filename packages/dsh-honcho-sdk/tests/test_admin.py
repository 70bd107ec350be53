"""The administration API, as a program other than the command line uses it."""

import asyncio

import pytest

from dsh_honcho import Draft, InputError, Part, Scope
from dsh_honcho_sdk import Provider, ProviderSettings
from dsh_honcho_sdk.admin import Admin

SCOPE = Scope("dsh", "user", "billing")


def turn(session, number):
    return Draft(
        SCOPE, session, (Part("user", f"Question {number}"), Part("assistant", f"Answer {number}"))
    )


def test_it_imports_shows_forgets_and_exports_without_printing(tmp_path, capsys):
    async def run():
        settings = ProviderSettings(state_root=tmp_path / "state", embedding_model="")
        async with Provider(settings, background=False) as provider:
            admin = Admin(provider)
            intake = admin.start_import(pytest.fail)
            for number in range(60):
                await intake.add(turn("monday", number))
            prompt, reply = (await intake.add(turn("tuesday", 60))).records
            await intake.finish()

            assert await admin.list(SCOPE, limit=2) == [reply, prompt]
            assert await admin.show(SCOPE, reply.source_id[:12]) == (prompt, reply)
            assert [record.text for record in await admin.show_session(SCOPE, "monday")] == [
                part.text for number in range(60) for part in turn("monday", number).parts
            ]
            with pytest.raises(InputError, match="No memory"):
                await admin.show(Scope("dsh", "user", "other"), reply.source_id)

            await admin.forget(await admin.plan_forget(SCOPE, [prompt.source_id]))
            assert await admin.show_session(SCOPE, "tuesday") == []
            rows = [row async for row in admin.export("billing")]
            assert {row.source_id for row in rows[120:]} == {prompt.source_id, reply.source_id}

    asyncio.run(run())
    assert capsys.readouterr() == ("", "")
