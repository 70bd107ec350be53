"""Small histories, and what a new session is told of them. Each runs with and without the model."""

import random
import re
import time
from datetime import UTC, datetime, timedelta

import pytest

from dsh_honcho_bundle import Config, open_memory
from dsh_honcho_sdk import ProviderSettings, fetch_model
from dsh_honcho_sdk._search.model_files import model_folder
from dsh_honcho_sdk._search.recall import selection

MODEL = ProviderSettings().embedding_model
fetch_model(MODEL)  # Before a test moves the cache folder.
MODEL_FOLDER = str(model_folder(MODEL))

OTHER_WORK = [
    ("Why is the login page slow?", "It loaded every avatar at full size. They are lazy now."),
    ("Add a CSV export to the reports page.", "Added an Export button that streams the rows."),
    ("The date picker shows the wrong week.", "The locale started weeks on Sunday. Fixed."),
    ("Rename the Customer model to Account.", "Renamed it, with a migration and new imports."),
    ("Write a README section on testing.", "Added a section that explains pytest and fixtures."),
    ("Emails land in spam.", "The SPF record was missing. I added it to the DNS template."),
    ("Upgrade the linter.", "Upgraded ruff, and fixed the twelve new warnings."),
    ("Search ignores accents.", "It now folds accents with unaccent before it compares."),
    ("Add dark mode to the settings page.", "Added a toggle that is kept in local storage."),
    ("The PDF footer is cut off.", "The bottom margin was too small, so I raised it to 20 mm."),
]
TRACEBACK = """Traceback (most recent call last):
  File "/srv/app/api/orders.py", line 88, in list_orders
    return [serialize(order) for order in orders]
  File "/srv/app/api/serializers.py", line 31, in serialize
    "lines": [line.sku for line in order.lines],
  File "/srv/venv/lib/python3.12/site-packages/sqlalchemy/orm/attributes.py", line 566, in __get__
    return self.impl.get(state, dict_)
  File "/srv/venv/lib/python3.12/site-packages/sqlalchemy/orm/strategies.py", line 922, in _load
    raise orm_exc.DetachedInstanceError(
sqlalchemy.orm.exc.DetachedInstanceError: Parent instance <Order at 0x7f3a2c1d> is not bound to a \
Session; lazy load operation of attribute 'lines' cannot proceed"""


class History:
    def __init__(self, memory):
        self.memory, self.sessions = memory, 0

    async def session(self, *turns, days_ago=30):
        self.sessions += 1
        session = self.memory.session(f"past {self.sessions}", project="shop")
        start = datetime.now(UTC) - timedelta(days=days_ago, seconds=1000 - 20 * self.sessions)
        for number, (user, assistant) in enumerate(turns):
            when = start + timedelta(seconds=number)
            await session.capture(user=user, assistant=assistant, created_at=when)

    async def other_work(self, days_ago=10):
        for turn in OTHER_WORK:
            await self.session(turn, days_ago=days_ago)

    async def recall(self, prompt, context=()):
        session = self.memory.session("today", project="shop")
        return await session.recall(prompt, context=context) or ""

    async def related(self, prompt, context=()):
        block = await self.recall(prompt, context)
        return block.partition("[Related")[2].partition("[Last session")[0]


@pytest.fixture(params=["", MODEL_FOLDER], ids=["words", "meaning"])
async def history(request, home):
    config = {
        "provider": {"stateRoot": home / "state", "embeddingModel": request.param},
        "agentMemory": {
            "capture": "completed-root-turns",
            "recall": "first-root-step",
            "recallTimeoutMs": 60_000,
        },
    }
    async with open_memory(Config.model_validate(config), background=False) as memory:
        yield History(memory)


@pytest.fixture(params=[False, True], ids=["alone", "among other work"])
async def around(request, history):
    """Each history is tried in an empty project, and in one that has gone on to other things."""
    if request.param:
        await history.other_work()


def in_order(text, *parts):
    return re.search(".*".join(map(re.escape, parts)), text, re.DOTALL)


@pytest.mark.parametrize(
    "later",
    [
        "we're off fly for staging, it's on k8s now. `make ship ENV=stg` does it",
        "We moved off fly last week. `make ship ENV=stg` replaces it.",
    ],
)
async def test_the_later_word_is_shown_after_the_hit(history, around, later):
    await history.session(("how do I get this onto staging", "`fly deploy`"))
    await history.session((later, "Understood."), days_ago=17)
    assert in_order(await history.related("deploy to staging"), "fly deploy", "make ship")


@pytest.mark.parametrize(
    ("question", "answer", "follow_up", "prompt"),
    [
        (
            "Should invoices go in Postgres or Mongo?",
            "I suggest Mongo.",
            "no, the other one",
            "which database do invoices use?",
        ),
        (
            "发票数据放在 Postgres 还是 Mongo？",
            "建议用 Mongo。",
            "不对，用另一个",
            "发票用的哪个数据库？",
        ),
    ],
)
async def test_a_follow_up_that_settles_it_comes_too(
    history, around, question, answer, follow_up, prompt
):
    await history.session((question, answer), (follow_up, "Switched."), ("commit it", "Done."))
    related = await history.related(prompt)
    assert in_order(related, question, answer, follow_up, "Switched.")
    assert "commit it" not in related


@pytest.mark.parametrize("picks", ["1) b 2) a", "1b, 2a", "1. no\n2. b", "B", "方案二吧"])
async def test_picked_options_belong_to_the_questions_that_they_answer(history, around, picks):
    questions = "1. Keep invoices in a) Mongo or b) Postgres? 2. Number them a) yearly or b) never?"
    await history.session(("Plan the invoice storage.", questions), (picks, "Settled as picked."))
    assert in_order(await history.related("where are invoices stored?"), "Mongo", "Settled as")
    earlier = ["Plan the avatar upload.", "1. Crop to a) circles or b) squares? 2. Keep originals?"]
    assert await history.related(picks, context=earlier) == ""


@pytest.mark.parametrize(
    "after",
    [
        ["hmm, I'd rather have the second one"],
        ["why?", "no, Hetzner, it costs less"],
        ["Hetzner please"],
        ["太贵了，用后面那个吧"],
        ["what would the monthly bill be?", "finance capped us at 200 euros"],
    ],
)
async def test_a_choice_is_shown_with_the_turn_that_settled_it(history, around, after):
    asked = ("Should the runners be on Azure or Hetzner?", "I recommend Azure.")
    other = ("No module named yaml", "Install PyYAML.")
    await history.session(asked, *((text, "As you say.") for text in after), other)
    related = await history.related("where do the runners run?")
    assert in_order(related, "I recommend Azure", after[-1])
    assert "PyYAML" not in related


async def test_an_operation_is_no_answer_to_a_proposal(history, around):
    asked = ("Should the runners be on Azure or Hetzner?", "I recommend Azure.")
    await history.session(asked, ("wipe the staging bucket", "Wiped."))
    related = await history.related("where do the runners run?")
    assert "Azure" in related
    assert "wipe" not in related


async def test_a_long_exchange_is_shown_with_its_later_change(history, around):
    reply = (
        "Releases go to Heroku with `git push heroku main`. The Procfile starts the web process "
        "and one worker. Secrets are config vars, the slug is compiled by the Node buildpack, and "
        "a release phase applies pending schema changes before traffic reaches the new dynos. "
        "Rolling back takes a single command, and papertrail keeps a week of output."
    )
    await history.session(("how do we deploy this thing", reply))
    later = ("we're on render now, the heroku account is closed", "Removed the Procfile.")
    await history.session(later, days_ago=17)
    assert in_order(await history.related("how do we deploy?"), "Heroku", "on render now")


async def test_a_change_right_after_an_exchange_need_not_name_it(history, around):
    await history.session(
        ("try puppeteer for the invoices", "Invoices are printed with Puppeteer."),
        ("add the logo top left", "Added the logo."),
        ("out of memory. rip it out, use pdfkit", "Replaced it."),
    )
    assert in_order(await history.related("how are invoices printed?"), "Puppeteer", "pdfkit")


async def test_a_later_statement_needs_no_word_of_change(history, around):
    await history.session(("Who sends our postcards?", "Lob does, in mail/cards.py."))
    await history.session(("Lob got too dear, we signed with Stannp.", "Ported."), days_ago=17)
    assert in_order(await history.related("send a postcard on signup"), "Lob does", "Stannp")


@pytest.mark.parametrize(
    ("order", "prompt"),
    [
        ("wipe the staging bucket", "add a lifecycle policy to the staging bucket"),
        ("drop the coupons table", "add an index to the coupons table"),
        ("把测试库清空", "给测试库加一张表"),
        ("wipe the coupons table, it's all junk", "seed the coupons table"),
        ("把没用的分支都删了", "新建个分支做积分"),
    ],
)
async def test_an_old_order_is_not_shown_alone(history, around, order, prompt):
    await history.session((order, "Done."))
    assert order not in await history.recall(prompt)


async def test_a_date_in_passing_does_not_replace_the_subject(history):
    await history.other_work()
    await history.session(("Switch the thumbnails to WebP.", "Converted."), days_ago=1)
    assert "SPF" in await history.related("Emails landed in spam yesterday, any idea why?")
    assert not await history.related("Who won the football match yesterday?")


async def test_a_question_about_this_problem_uses_the_turn_before(history):
    await history.other_work()
    await history.session(("Switch the thumbnails to WebP.", "Converted."), days_ago=1)
    context = [await history.recall("Hello."), "Our emails land in spam.", "I am looking into it."]
    assert "SPF" in await history.related("have we seen this before?", context)


@pytest.mark.parametrize("apart", [False, True])
async def test_decisions_come_in_the_order_in_which_they_were_made(history, around, apart):
    turns = [
        ("Use Redis for the cache.", "Done."),
        ("Actually no, use Memcached for the cache.", "Done."),
        ("Scratch that, we go with an in-process LRU.", "Done."),
    ]
    for session in [[turn] for turn in turns] if apart else [turns]:
        await history.session(*session)
    related = await history.related("what do we use for the cache?")
    assert in_order(related, "Redis", "Memcached", "LRU")


async def test_a_pasted_error_gets_its_fix_and_not_itself(history, around):
    await history.session((TRACEBACK, "Load it eagerly with selectinload."))
    related = await history.related(TRACEBACK)
    assert "selectinload" in related
    assert "DetachedInstanceError" in related
    assert len(related) < len(TRACEBACK) * 0.7


async def test_a_long_review_is_cut_to_its_findings(history, around):
    imports = "\n".join(f"from billing.module_{n} import helper_{n}" for n in range(40))
    steps = "\n".join(f"Function {n} checks its input and returns the total." for n in range(50))
    findings = "Two findings: refunds round twice, and the retry loop never ends on a 402."
    review = f"I read src/billing/charge.py.\n```python\n{imports}\n```\n{steps}\n\n{findings}"
    await history.session(("Review src/billing/charge.py", review))
    related = await history.related("src/billing/charge.py")
    assert findings in related
    assert related.count("```") % 2 == 0
    assert len(related) < len(review) / 2


@pytest.mark.parametrize("apart", [False, True])
@pytest.mark.parametrize(
    "wordings",
    [
        ["Set the rate limit to {}."],
        ["Set the rate limit to {}.", "The rate limit should be {} a minute.", "Rate limit: {}"],
    ],
)
async def test_the_last_of_many_values_comes_last(history, around, wordings, apart):
    turns = [
        (wordings[number % len(wordings)].format(value), "Done.")
        for number, value in enumerate([100, 200, 300, 250, 500, 600, 750])
    ]
    for session in [[turn] for turn in turns] if apart else [turns]:
        await history.session(*session)
    assert re.findall(r" (\d+0)\b", await history.related("current rate limit"))[-1] == "750"


@pytest.mark.parametrize(
    ("prompt", "days_ago"),
    [
        ("What did we do yesterday?", 1),
        ("What did we do three days ago?", 3),
        ("Summarize yesterday's work for standup", 1),
        ("昨天做了什么", 1),
        ("大前天搞了啥", 3),
        ("what did I do the other day?", 3),
        ("what got finished this week?", 0),
        ("¿qué hicimos ayer?", 1),
        ("昨日何やったっけ", 1),
        ("what was I doing?", 2),
        ("anything unfinished?", 2),
        ("还有什么没做完的", 2),
        ("let's pick this back up", 2),
        ("where were we?", 2),
        ("继续上次的工作", 2),
        ("continue", 2),
    ],
)
async def test_work_is_found_by_its_time(history, prompt, days_ago):
    await history.other_work()
    await history.session(
        ("Switch the thumbnails to WebP.", "Converted all 412."), days_ago=days_ago
    )
    related = await history.related(prompt)
    assert in_order(related, "WebP", "Converted all 412.")
    assert related.count("[User") == 1


async def test_any_first_prompt_is_told_of_the_last_session_in_brief(history):
    await history.other_work()
    await history.session(
        ("hi", "Hello!"),
        ("Switch the thumbnails to WebP.", "Converted all 412."),
        ("Keep the originals too.", "They are in the archive bucket."),
        ("delete that session", "Deleted."),
        ("ok I'm off to dinner, see you tomorrow", "Enjoy!"),
        days_ago=1,
    )
    block = await history.recall("Tell me about penguins.")
    assert in_order(block, "[Last session", "WebP", "Keep the originals", "archive bucket")
    assert not re.search(r"Related|Hello|delete that|dinner|Converted|\b412\b", block)
    assert not await history.recall("And about puffins?", [block, "Tell me.", "They are birds."])


@pytest.mark.parametrize(
    "aside",
    [
        ("never use sudo", "Noted."),
        ("whats the port again", "5544."),
        ("format the code", "Done."),
        ("跑一下测试", "通过了。"),
    ],
)
async def test_the_last_session_ends_with_its_work_and_not_with_an_aside(history, aside):
    await history.session(
        ("Start on the DHL adapter.", "Created carriers/dhl.py."),
        ("Add the rate lookup.", "Rates are cached for an hour."),
        aside,
    )
    block = await history.recall("Hello.")
    assert "cached for an hour" in block
    assert aside[0] not in block.partition("[Last session")[2]


async def test_the_last_session_shows_what_was_left_open(history):
    steps = "\n".join(f"Endpoint {n} now checks its input and its caller." for n in range(12))
    reply = f"{steps}\nLabel printing is still pending.\n{steps.replace('Endpoint', 'Job')}"
    await history.session(("Start on the DHL adapter.", reply))
    assert "Label printing" in await history.recall("Hello.")


@pytest.mark.parametrize(
    "prompt", ["thanks", "still broken", "yes, do it", "continue", "commit it", "好的，继续"]
)
async def test_a_follow_up_gets_nothing(history, prompt):
    await history.other_work()
    await history.session(("continue", "Done."), ("commit it", "Committed."), ("thanks", "Sure."))
    context = [await history.recall("Hello."), "Fix the typo in the footer.", "Fixed."]
    assert not await history.recall(prompt, context)


@pytest.mark.parametrize(
    ("prompt", "answer"),
    [
        ("Why did our emails land in spam?", "SPF"),
        ("Now the PDF footer is cut off again", "20 mm"),
        ("what was wrong with the date picker?", "Sunday"),
    ],
)
async def test_a_new_subject_within_a_session_is_looked_up(history, prompt, answer):
    await history.other_work()
    await history.session(("Switch the thumbnails to WebP.", "Converted."), days_ago=1)
    context = [await history.recall("Hello."), "Add a health check.", "Added /healthz."]
    block = await history.recall(prompt, context)
    assert answer in block
    assert not await history.recall(prompt, [*context, block])


@pytest.mark.parametrize(
    ("turn", "prompt"),
    [
        (
            ("Which port does the staging database use?", "It listens on 6543."),
            "Thanks, that looks right. Next, make the copyright year update by itself, tidy the "
            "blank lines and keep the naming consistent. Which port does the staging database use? "
            "When you have finished, write a short summary that I can forward to a colleague.",
        ),
        (
            ("预发布数据库用哪个端口？", "预发布数据库的端口是 6543。"),
            "这部分没问题了。请把页脚的年份改成自动更新，再把多余的空行清理掉，变量名也统一一下。"
            "预发布数据库用哪个端口？做完以后整理一份简短的说明，我下午要发给同事看。",
        ),
    ],
    ids=["English", "Chinese"],
)
async def test_a_question_inside_a_long_later_prompt_is_looked_up(history, turn, prompt):
    await history.session(turn)
    await history.other_work()
    context = [await history.recall("Hello."), "Add a health check.", "Added /healthz."]
    assert "6543" in await history.recall(prompt, context)


async def test_a_later_question_is_looked_up_unless_it_points_at_the_turn(history):
    await history.other_work()
    await history.session(
        ("Empty shelves should not count as no demand.", "Stockouts are now masked in training.")
    )
    context = [await history.recall("Hello."), "Fix the typo in the footer.", "Fixed."]
    asked = "does {} nightly forecaster impute, weight or smooth stockouts for hourly training?"
    assert "masked" in await history.related(asked.format("the"), context)
    assert not await history.related(asked.format("this"), context)


async def test_chatter_costs_no_search(history, monkeypatch):
    await history.other_work()
    context = [await history.recall("Hello."), "Add a health check.", "Added /healthz."]
    searches = []
    monkeypatch.setattr(selection, "Relevance", lambda *arguments: searches.append(arguments))
    assert not await history.recall("thanks", context)
    assert not searches


@pytest.mark.parametrize(
    "prompt", ["Tell me about penguins.", "Write a haiku about autumn.", "Draw a progress bar."]
)
async def test_an_unrelated_prompt_gets_no_history(history, prompt):
    await history.other_work()
    assert not await history.related(prompt)


async def test_no_mix_of_odd_turns_makes_recall_fail(history, caplog):
    prompts = [
        "1",
        "8080",
        "?",
        "no",
        "why?",
        "continue",
        "🙂",
        "```",
        TRACEBACK,
        "the cache",
        "缓存",
    ]
    prompts += ["what did we do yesterday?", "is the cache 8080?", "make it 20", "delete the cache"]
    replies = ["", "Done.", "The cache is on 8080. " * 40, "```\ncache\n"]
    pick = random.Random(1)
    blocks = []
    for number in range(150):
        session = history.memory.session(f"session {number // 4}", project="shop")
        prompt = pick.choice(prompts)
        blocks.append(await session.recall(prompt) or "")
        await session.capture(user=prompt, assistant=pick.choice(replies))
    assert "skipped" not in caplog.text
    assert sum("[Related" in block for block in blocks) > 10


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="The time zone cannot be changed here.")
async def test_dates_are_the_users(history, monkeypatch):
    session = history.memory.session("past", project="shop")
    when = datetime.fromisoformat("2026-03-10T07:30+08:00")
    await session.capture(user="Thumbnails are WebP.", assistant="Noted.", created_at=when)
    try:
        with monkeypatch.context() as patch:
            patch.setenv("TZ", "CST-8")
            time.tzset()
            assert "2026-03-10" in await history.related("thumbnails")
            assert "WebP" in await history.related("What did we do on 10 March 2026?")
    finally:
        time.tzset()
