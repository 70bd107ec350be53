"""Which turns the digest scheduler sends, to whom, and when."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from dsh_honcho import Draft, Filter, Part
from dsh_honcho_sdk import Provider
from dsh_honcho_sdk._honcho.receiver import Receiver
from dsh_honcho_sdk.admin import Admin
from dsh_honcho_sdk.digests import Answer, Origin, Scheduler

REPLY = "The export loaded every invoice at once, so it now reads them in pages of 500. " * 5
START = datetime(2025, 1, 1, tzinfo=UTC)


class Host:
    """Stands where DSH's worker does: it captures turns, and answers for the model."""

    def __init__(self, project):
        self.project, self.admin = project, Admin(project.provider)
        self.asked, self.answers, self.excluded = [], [], set()
        self.start()

    def start(self, **changes):
        provider = self.project.provider
        policy = {"history": False, "daily_tokens": 10**6, "quiet_seconds": 0, "retry_seconds": 600}
        provider.enable_digests(**policy | changes)
        self.scheduler = Scheduler(
            provider.parts,
            provider.digest_policy,
            self.ask,
            lambda _, folders: bool(self.excluded & set(folders)),
        )

    async def ask(self, question):
        prompts = [turn["user"] for turn in json.loads(question.text)["turns"]]
        self.asked.append((question.provider, prompts))
        answer = self.answers.pop(0) if self.answers else Answer('{"status": "Done."}', 10)
        return await answer() if callable(answer) else answer

    async def turn(self, session, day, provider=None, folder="/src"):
        time = START + timedelta(days=day)
        if provider:
            await self.scheduler.note_turn(session, time, Origin(provider, "model", (folder,)))
        draft = {"session": session, "key": str(day), "created_at": time}
        return await self.project.turn(f"{session} {day}", REPLY, **draft)

    async def sent(self):
        self.asked = []
        await self.scheduler.catch_up()
        return self.asked

    async def items(self):
        return await self.admin.list(self.project.scope, Filter(role="digest"))

    async def forget(self, record):
        await self.admin.forget(await self.admin.plan_forget(record.scope, [record.source_id]))

    async def figure(self, name):
        return (await self.project.provider.status(self.project.scope)).details[f"digest_{name}"]


@pytest.fixture
def host(project):
    return Host(project)


def saying(*items, status="Done."):
    return Answer(json.dumps({"status": status, "items": items}))


async def test_a_turn_goes_only_to_its_own_provider_and_history_only_with_consent(host):
    for day, provider in enumerate([None, "local", "cloud", "local"]):
        await host.turn("mixed", day, provider)
    await host.turn("older", -9)
    await host.turn("newer", -5)
    await host.turn("client", 9, "cloud", folder="/client")
    host.excluded = {"/client"}
    parts = host.project.provider.parts
    texts = Part("user", "From the laptop."), Part("assistant", REPLY)
    received = parts.admission.admit(Draft(host.project.scope, "laptop", texts)).records
    await parts.local.database.write(Receiver(parts.outbox).store, "", dict.fromkeys(received))

    assert await host.sent() == [("local", ["mixed 1", "mixed 3"]), ("cloud", ["mixed 2"])]
    assert await host.figure("sessions_needing_consent") == 2
    host.start(history=True)
    assert await host.sent() == [("", ["mixed 0"]), ("", ["newer -5"]), ("", ["older -9"])]
    assert await host.sent() == []
    names = "sessions_done", "sessions_waiting", "tokens_today"
    assert [await host.figure(name) for name in names] == [3, 0, 50]
    await host.admin.checkup.store()  # It raises if the bookkeeping fails an integrity check.


async def test_a_session_waits_for_the_quiet_time_only_while_its_process_runs(host):
    host.start(quiet_seconds=3600)
    await host.turn("live", 0, "cloud")
    assert await host.sent() == []
    its_own = host.scheduler
    host.start(quiet_seconds=3600)
    assert await host.sent() == []
    its_own.close()
    assert await host.sent() == [("cloud", ["live 0"])]


async def test_a_forgotten_or_refused_status_is_not_asked_for_again(host):
    host.answers = [saying(), saying(status="<private>All of it.</private>")]
    await host.turn("long", 0, "cloud")
    await host.sent()
    await host.forget(*await host.items())
    await host.turn("long", 1, "cloud")
    assert await host.sent() == [("cloud", ["long 1"])]
    assert (await host.sent(), await host.items()) == ([], [])


async def test_nothing_is_kept_of_a_reply_that_saw_a_forgotten_turn(host):
    await host.turn("both", 0, "cloud")
    second = await host.turn("both", 1, "cloud")

    async def forget_meanwhile():
        await host.forget(second)
        return saying({"kind": "fact", "text": "Cites only the first turn.", "turns": [1]})

    host.answers = [forget_meanwhile]
    assert len(await host.sent()) == 1
    assert await host.items() == []


async def test_a_rate_limit_pauses_its_provider_alone(host):
    for day, provider in enumerate(["local", "cloud", "cloud"]):
        await host.turn(f"s{day}", day, provider)
    host.answers = [Answer(error="digest_rate_limited")]
    assert await host.sent() == [("cloud", ["s2 2"]), ("local", ["s0 0"])]
    assert await host.sent() == []
    assert await host.figure("error_code") == "digest_rate_limited"
    assert await host.figure("tokens_today") > 500  # The estimate, as no usage was reported.


async def test_a_long_session_goes_in_parts_and_past_one_that_always_fails(host):
    host.start(retry_seconds=0)
    for day in range(40):
        await host.turn("long", day, "cloud")
    host.answers = [Answer("No JSON.")] * 5
    *failing, rest = [prompts for _, prompts in await host.sent()]
    assert failing == [failing[0]] * 5
    assert failing[0] + rest == [f"long {day}" for day in range(40)]
    assert await host.figure("sessions_failed") == await host.admin.retry_digests() == 1
    assert await host.sent() == [("cloud", failing[0])]
    assert await host.figure("error_code") is None


async def test_an_item_replaces_only_an_older_one(host):
    host.start(history=True)
    for day in (5, 1, 9):
        fact = {"kind": "fact", "text": f"The invoice export has {day} pages.", "turns": [1]}
        host.answers = [saying(fact | {"replaces": "K1"})]
        await host.turn(f"s{day}", day)
        await host.sent()
    assert [each.session for each in await host.items() if each.supersedes] == ["s9"]


async def test_a_second_machine_gets_the_digest_and_asks_for_none(laptop, desktop):
    here, there = Host(laptop), Host(desktop)
    there.start(history=True)
    await here.turn("shared", 0, "cloud")
    await here.admin.flush()
    await there.admin.sync(desktop.scope)
    assert len(await there.admin.list(desktop.scope)) == 2
    assert (await there.sent(), await here.sent()) == ([], [("cloud", ["shared 0"])])
    await here.admin.flush()
    await there.admin.sync(desktop.scope)
    assert [each.text for each in await there.items()] == ["Done."]


async def test_a_status_that_was_forgotten_elsewhere_is_not_asked_for(host, desktop):
    await host.turn("moved", 0, "cloud")
    await host.sent()
    await host.forget(*await host.items())
    other = Host(desktop)
    other.start(history=True)
    await other.turn("moved", 0)
    exported = [row async for row in host.admin.export(host.project.scope.project)]
    await other.admin.forgetting.import_tombstones(exported[-1:])
    assert await other.sent() == []
    assert await other.figure("sessions_waiting") == 0


async def test_a_long_erasure_reports_its_progress(host):
    for day in range(2):
        await host.turn("old", day)
    steps, plan = [], await host.admin.plan_forget(host.project.scope, where=Filter())
    await host.admin.forget(plan, lambda *step: steps.append(step))
    assert steps == [(2, 2)]


async def test_an_item_that_takes_over_from_local_history_stays_on_this_machine(laptop, desktop):
    here, fact = Host(laptop), {"kind": "fact", "text": "The invoice export is slow.", "turns": [1]}
    here.start(history=True)
    texts = Part("user", "Imported, and never uploaded."), Part("assistant", REPLY)
    await laptop.provider.write(Draft(laptop.scope, "old", texts, created_at=START, local=True))
    here.answers = [saying(fact), saying(fact | {"replaces": "K1"}, status="Shared.")]
    await here.sent()
    await here.turn("new", 1, "cloud")
    await here.sent()
    assert any(each.supersedes for each in await here.items())
    await here.admin.flush()
    there = Host(desktop)
    await there.admin.sync(desktop.scope)
    assert [each.text for each in await there.items()] == ["Shared."]


async def test_adopted_history_keeps_its_name_and_its_finished_parts(host, settings, project_of):
    await host.turn("long", 0, "cloud")
    await host.sent()
    await host.forget(*await host.items())
    scope = host.project.scope
    await host.admin.overview.rename_project(scope.project, "Billing")
    async with Provider(settings.model_copy(update={"user_peer_id": "renamed"})) as provider:
        adopter = Host(project_of(provider))
        await adopter.admin.adopt([f"{scope.workspace}/{scope.human}"])
        assert await adopter.sent() == []
        assert await adopter.admin.overview.project_id("Billing") == scope.project


async def test_an_item_is_found_by_its_questions_which_are_neither_shown_nor_sent_again(host):
    questions = ["Why did the download hang?", "¿Por qué se colgaba la descarga?"]
    fix = {"kind": "fix", "text": "The export reads invoices in pages.", "turns": [1]}
    host.answers = [saying(fix | {"questions": questions})]
    await host.turn("a", 0, "local")
    await host.sent()
    for query in ("download hang", "descarga"):
        assert (await host.project.texts(query))[0] == fix["text"]

    requests = []

    async def ask(question):
        requests.append(question.text)
        return saying()

    host.ask = ask
    host.start()
    await host.turn("b", 1, "local")
    await host.sent()
    assert fix["text"] in requests[0]
    assert "download" not in requests[0]


async def test_questions_that_do_not_fit_are_dropped_and_the_item_is_kept(host):
    fact = {"kind": "fact", "text": "Invoices are paged. " * 25, "turns": [1]}
    questions = ["Why " * 40 + "?", "A (search: b)?", "How big is a page?"]
    host.answers = [saying(fact | {"questions": questions})]
    await host.turn("a", 0, "local")
    await host.sent()
    (stored,) = (each for each in await host.items() if each.item.kind == "fact")
    assert stored.text.endswith("paged. (search: How big is a page?)")
