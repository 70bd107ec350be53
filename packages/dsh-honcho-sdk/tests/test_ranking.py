from datetime import UTC, datetime, timedelta

import pytest

from dsh_honcho_sdk._text.dates import named_periods

NOW = datetime(2026, 6, 15, tzinfo=UTC)
FACTS = (
    "The ledger is sharded by tenant.",
    "Thanks, that test looks good now.",
    "Webhooks are retried six times with backoff.",
    "退款只能原路退回。",
    "I prefer pnpm over npm.",
)


@pytest.mark.parametrize(
    ("query", "start", "days"),
    [
        ("what broke on 2026-03-18?", (2026, 3, 18), 1),
        ("on the 3rd of May, 2025", (2025, 5, 3), 1),
        ("on Feb 11", (2026, 2, 11), 1),
        ("in early April", (2026, 4, 1), 31),
        ("2025年12月3日做了什么", (2025, 12, 3), 1),
        ("what did we do yesterday", (2026, 6, 14), 1),
        ("一昨日の作業", (2026, 6, 13), 1),
        ("上周三改了什么", (2026, 6, 10), 1),
        ("上周一直在忙什么", (2026, 6, 1), 14),
    ],
)
def test_a_date_is_read_as_people_write_it(query, start, days):
    first = datetime(*start, tzinfo=UTC)
    assert named_periods(query, NOW)[-1] == (first, first + timedelta(days))


@pytest.mark.parametrize(
    "query", ["may I march on?", "on 2026-13-45", "decode 12 items", "每周五发布"]
)
def test_other_text_names_no_date(query):
    assert named_periods(query, NOW) == []


async def test_a_named_date_picks_among_equal_matches(project):
    for month, cause in enumerate(("a full disk", "a bad deploy", "an expired key"), 1):
        await project.note(f"Outage: {cause}.", created_at=datetime(2026, month, 9, tzinfo=UTC))
    assert (await project.texts("the outage in February 2026"))[0] == "Outage: a bad deploy."


async def test_the_reply_to_a_matching_prompt_comes_with_it(project):
    await project.turn("Which queue do webhooks use?", "RabbitMQ.")
    await project.turn("Lunch?", "Noodles.")
    assert set(await project.texts("webhook queue")) == {
        "Which queue do webhooks use?",
        "RabbitMQ.",
    }


async def test_texts_that_differ_only_in_numbers_make_room(project):
    fact = "The slow tests passed once the ledger had a database of its own."
    await project.note(fact, *(f"Tests passed: {n}." for n in range(300)))
    assert fact in await project.texts("tests passed")
    assert (await project.texts("tests passed 217"))[0] == "Tests passed: 217."


async def test_an_exact_identifier_beats_its_lookalikes(project_with_meaning):
    await project_with_meaning.note(*(f"Ticket BILL-{n} is about refunds." for n in range(40, 60)))
    assert "BILL-47 " in (await project_with_meaning.texts("what is BILL-47 about?"))[0]


@pytest.mark.parametrize(
    ("prompt", "recalled"),
    [
        ("thanks, looks good", None),
        ("好的，继续", None),
        ("write a function that solves a sudoku", None),
        ("how is the ledger split up?", FACTS[0]),
        ("which package manager should I use?", FACTS[4]),
        ("退款退到哪里？", FACTS[3]),
        ("The weather was fine and we walked for hours. " * 20 + "Do webhooks retry?", FACTS[2]),
    ],
    ids=["thanks", "Chinese go-ahead", "fresh task", "question", "paraphrase", "Chinese", "long"],
)
async def test_only_a_prompt_that_memory_bears_on_recalls(project_with_meaning, prompt, recalled):
    await project_with_meaning.note(*FACTS)
    await project_with_meaning.provider.embed_all()
    texts = await project_with_meaning.texts(prompt, purpose="prompt")
    assert next(iter(texts), None) == recalled


async def test_recall_shows_two_parts_of_a_long_reply_and_a_tool_one(project):
    filler = "".join(f"Step {n} changes nothing of note.\n" for n in range(60))
    await project.turn("Explain.", f"The ledger is sharded.\n{filler}The ledger has ten shards.")
    (*_, recalled) = await project.texts("ledger shards", purpose="prompt")
    (searched, *_) = await project.texts("ledger shards")
    assert (recalled.count("The ledger"), searched.count("The ledger")) == (2, 1)


async def test_a_general_question_gets_nothing_for_a_stray_word_in_a_long_history(
    project_with_meaning,
):
    things = ("invoice", "refund", "ledger", "webhook", "export", "tenant", "coupon", "payout")
    faults = ("times out", "is slow", "lacks a test", "logs too much", "needs an index", "is flaky")
    places = ("staging", "production")
    notes = (f"The {t} job {fault} in {p}." for t in things for fault in faults for p in places)
    await project_with_meaning.note(*notes, "Our data center moved to Frankfurt.")
    await project_with_meaning.provider.embed_all()
    assert await project_with_meaning.texts("How do I center a div?", purpose="prompt") == []
    found = await project_with_meaning.texts("Which city hosts our servers?", purpose="prompt")
    assert found == ["Our data center moved to Frankfurt."]
    await project_with_meaning.note(job := "Added cron on host zephyr, at 02:30 UTC.")
    await project_with_meaning.provider.embed_all()
    assert await project_with_meaning.texts("What is zephyr?", purpose="prompt") == [job]
