"""What a search asks of Honcho, and what it makes of the answer or of its absence."""

import asyncio
import contextlib
import logging
import time
from dataclasses import replace
from types import SimpleNamespace

import pytest

from dsh_honcho import ConfigError, Draft, InputError, Part, Query, UnavailableError
from dsh_honcho_sdk._honcho import refresher
from dsh_honcho_sdk.admin import Admin
from dsh_honcho_sdk.testing import Fault
from dsh_honcho_sdk.testing._wire import Response

FACT = "We deploy billing with make ship."
ELSEWHERE = "We deploy the web shop by hand."


@pytest.fixture
async def told(honcho, connect):
    """Another machine has told Honcho one fact in each of two projects."""
    async with connect("elsewhere", background=False) as machine:
        await machine.note(FACT)
        web = replace(machine.scope, project="web")
        await machine.provider.write(Draft(web, "shop", (Part("note", ELSEWHERE),)))
        assert await Admin(machine.provider).deliveries.flush() == 0
    honcho.requests.clear()


def ask(project, text, purpose="search", **query):
    return project.provider.search(project.scope, Query(text, purpose=purpose, **query))


def status(project):
    return project.provider.status(project.scope)


def on(fault, *routes):
    return lambda request: fault if not routes or request.route in routes else None


def files(project_settings):
    paths = project_settings.state_root.rglob("*")
    return b"".join(path.read_bytes() for path in paths if path.is_file())


async def test_opening_makes_no_request_and_needs_the_key(honcho, connect):
    async with connect() as project:
        assert (await status(project)).circuit == "closed"
    with pytest.raises(ConfigError, match="HONCHO_API_KEY"):
        await connect(environ={}).__aenter__()
    async with connect(environ={}, background=False) as project:
        await project.note(FACT)
        found = await ask(project, "deploy")
    assert (len(found.hits), found.remote_error) == (1, "missing_key")
    assert honcho.requests == []


async def test_recall_sends_nothing_and_waits_for_nothing(honcho, connect):
    honcho.fault = on(Fault.hang())
    async with connect(request_timeout_ms=120_000) as project:
        await project.note(FACT)
        for _ in range(5):
            found = await ask(project, "How do we deploy?", "prompt", timeout=3600)
            assert ([hit.text for hit in found.hits], found.remote_error) == ([FACT], None)
    assert not any(b"deploy?" in request.raw for request in honcho.requests)


@pytest.mark.parametrize("hung", ["search", "representation"])
async def test_an_empty_store_waits_once_and_keeps_the_half_that_arrived(
    honcho, told, connect, hung
):
    honcho.fault = on(Fault.hang(), hung)
    async with connect(background=False) as project:
        found = await ask(project, "How do we deploy?", "prompt", timeout=4)
        asked = len(honcho.requests)
        await ask(project, "How do we deploy?", "prompt", timeout=3600)
    assert found.remote_error == "honcho_timeout"
    assert [hit.text for hit in found.hits] == ([] if hung == "search" else [FACT])
    assert (FACT in (found.user_context or "")) == (hung == "search")
    assert len(honcho.requests) == asked


@pytest.mark.parametrize("local_store", [True, False])
async def test_honchos_hits_must_pass_our_floor(told, connect, local_store):
    async with connect(background=False, local_store=local_store) as project:
        found = await ask(project, "Translate zebra into French.", "prompt")
        assert (found.hits, found.user_context, found.remote_error) == ((), None, None)
        assert await project.texts("zebra") == []


async def test_a_search_merges_both_sides(honcho, told, connect):
    honcho.fault = on(Fault.status(503), "add_messages")
    async with connect(background=False) as project:
        await project.note("Deploy on Tuesdays.")
        assert sorted(await project.texts("deploy")) == ["Deploy on Tuesdays.", FACT]


@pytest.mark.parametrize(
    ("reach", "scopes", "expected"),
    [
        ("project", True, [FACT]),
        ("project", False, []),
        ("global", True, [FACT, ELSEWHERE]),
        ("off", True, []),
    ],
)
async def test_the_picture_of_the_user_reaches_as_far_as_allowed(
    honcho, told, connect, reach, scopes, expected
):
    if not scopes:
        honcho.supports_scopes = False
        honcho.fault = on(Fault.status(404), "get_scope")
    async with connect(background=False, user_context=reach) as project:
        await Admin(project.provider).deliveries.refresh(project.scope)
        for purpose in ("prompt", "question"):
            picture = (await ask(project, "How do we deploy?", purpose)).user_context or ""
            assert [fact for fact in (FACT, ELSEWHERE) if fact in picture] == expected


async def test_a_global_picture_is_not_shown_once_the_setting_is_narrowed(told, connect):
    async with connect(background=False, user_context="global") as project:
        await Admin(project.provider).deliveries.refresh(project.scope)
    async with connect(background=False) as project:
        assert (await ask(project, "How do we deploy?", "prompt")).user_context is None


async def test_the_picture_does_not_repeat_what_was_corrected(honcho, told, connect):
    honcho.representation = "## Observations\nInstalls packages with npm.\nLikes short answers."
    async with connect(background=False) as project:
        npm = await project.note("We install packages with npm.")
        await project.write(Part("correction", "It is pnpm now.", supersedes=npm.source_id))
        found = await ask(project, "How do we install packages?", "question")
    assert [hit.text for hit in found.hits] == ["It is pnpm now."]
    assert found.user_context == "## Observations\nLikes short answers."


@pytest.mark.parametrize("dialectic", [True, False])
async def test_chat_answers_only_questions_and_only_if_asked_for(honcho, told, connect, dialectic):
    honcho.chat_answer = "With make."
    async with connect(background=False, dialectic=dialectic) as project:
        for purpose in ("prompt", "search", "question"):
            found = await ask(project, "How do we deploy?", purpose)
    assert (found.user_context == "With make.") == dialectic
    assert [r.body["scope"] for r in honcho.requests if r.route == "chat"] == [
        "billing"
    ] * dialectic


async def test_without_a_local_store_no_delivered_text_stays(honcho, connect, honcho_settings):
    async with connect(background=False, local_store=False) as project:
        note = await project.note(FACT)
        assert await project.texts("deploy") == [FACT]
        await Admin(project.provider).deliveries.flush()
        await Admin(project.provider).deliveries.refresh(project.scope)
        assert await project.texts("deploy", purpose="prompt") == [FACT]
        assert await project.provider.expand_id(project.scope, note.source_id) == note.source_id
        with pytest.raises(InputError):
            await project.provider.expand_id(project.scope, note.source_id[:8])
        honcho.stop()
        with pytest.raises(UnavailableError):
            await project.texts("deploy")
    assert b"make ship" not in files(honcho_settings())


async def test_a_memory_that_is_delivered_during_a_search_is_found(honcho, connect):
    found_nothing_slowly = Fault(wait=0.5, reply=Response(200, []), commit=False)
    honcho.fault = lambda request: found_nothing_slowly if request.route == "search" else None
    async with connect(background=False, local_store=False) as project:
        await project.note(FACT)
        searching = asyncio.create_task(project.texts("deploy"))
        while not searching.done() and not any(r.route == "search" for r in honcho.requests):
            await asyncio.sleep(0.01)
        await Admin(project.provider).deliveries.flush()
        assert await searching == [FACT]


async def test_dropping_the_local_store_does_not_hide_memory_silently(connect):
    async with connect(background=False, base_url=None) as project:
        await project.note(FACT)
    async with connect(background=False, local_store=False) as project:
        assert "sync --upload" in (await status(project)).next_step


async def test_no_secret_leaves_or_is_kept(honcho, told, connect, honcho_settings, caplog):
    caplog.set_level(logging.DEBUG)
    token = "ghp_" + "z1" * 18  # Not hexadecimal, so that no random id has a part of it.
    text = f"deploy with {token} and {honcho.key} <|endoftext|>"
    honcho.representation = honcho.chat_answer = text
    async with connect(dialectic=True) as project:
        await Admin(project.provider).deliveries.refresh(project.scope)
        seen = [await ask(project, text, purpose) for purpose in ("prompt", "search", "question")]
        seen += [await ask(project, "x " * pad + text) for pad in (985, 1500)]
        assert not any(found.remote_error for found in seen)
        honcho.fault = on(Fault.status(422, detail=text))
        seen += [await ask(project, text), await status(project)]
    sent = b"".join(request.raw for request in honcho.requests)
    assert b"deploy with" in sent
    everything = sent + files(honcho_settings()) + f"{seen}{caplog.text}".encode()
    assert b"z1z1" not in everything
    assert honcho.key.encode() not in everything


@pytest.mark.parametrize(
    ("fault", "code", "step"),
    [
        (Fault.status(401), "honcho_unauthorized", "apiKeyEnv"),
        (Fault.hang(), "honcho_timeout", "Check the server"),
        (None, None, ""),
    ],
)
async def test_failures_are_told_from_an_empty_result(honcho, connect, fault, code, step):
    honcho.fault, wait = on(fault), 100 if code == "honcho_timeout" else 8000
    async with connect(background=False, search_timeout_ms=wait) as project:
        found, health = await ask(project, "deploy"), await status(project)
    assert (found.hits, found.remote_error, health.last_error_code) == ((), code, code)
    assert step in health.next_step if code else health.next_step is None


async def test_a_queue_that_never_shrinks_is_reported(honcho, told, connect, monkeypatch):
    honcho.queue_stuck = True
    async with connect(background=False) as project:
        await Admin(project.provider).deliveries.refresh(project.scope)
        assert "yet to derive" in (await status(project)).next_step
        later = SimpleNamespace(time=lambda: time.time() + 3600, monotonic=time.monotonic)
        monkeypatch.setattr(refresher, "time", later)
        await Admin(project.provider).deliveries.refresh(project.scope)
        health = await status(project)
    assert (health.last_error_code, health.details["honcho_queue_pending"]) == (None, 2)
    assert "deriver" in health.next_step


async def test_a_request_to_slow_down_is_obeyed(honcho, connect):
    honcho.fault = on(Fault.status(429, retry_after=600))
    async with connect(background=False) as project:
        await ask(project, "deploy")
        honcho.requests.clear()
        assert (await ask(project, "deploy")).remote_error == "honcho_rate_limited"
    assert honcho.requests == []


@pytest.mark.parametrize("local_store", [True, False])
async def test_a_failure_stands_until_search_works_and_then_ends_unaided(
    honcho, connect, until, local_store
):
    async def recovered():
        return (await status(project)).last_error_code is None

    honcho.fault = on(Fault.status(500), "search")
    async with connect(local_store=local_store) as project:
        await project.note(FACT)
        await Admin(project.provider).deliveries.flush()
        honcho.requests.clear()
        with contextlib.suppress(UnavailableError):
            await ask(project, "deploy")
        await until(lambda: sum(request.route == "search" for request in honcho.requests) > 2)
        assert not await recovered()
        honcho.fault = None
        await until(recovered)


@pytest.mark.parametrize(
    "query", ["vault <private>quetzal</private>", "Don't remember this: the vault has a quetzal."]
)
async def test_a_private_query_stays_on_this_machine(connect, honcho, query):
    async with connect(background=False) as project:
        await project.note("The vault is cold.")
        assert await project.texts(query) == ["The vault is cold."]
    assert not any(b"quetzal" in request.raw for request in honcho.requests)
