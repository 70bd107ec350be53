"""Which sentences are rules, which of them stand, and how they travel between machines."""

import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest

from dsh_honcho import Filter, InputError, Part
from dsh_honcho_sdk import Provider
from dsh_honcho_sdk._search.rules import read_rules
from dsh_honcho_sdk._store import rules
from dsh_honcho_sdk._text.rules import detection, wording
from dsh_honcho_sdk.admin import Admin

SENTENCES = Path(__file__).with_name("data") / "rule_sentences.txt"
PERSONAL = "In all my projects, never commit quetzal files."


async def say(project, *prompts):
    """Say each prompt in a session of its own, and return the last one's record."""
    return [await project.turn(text, "Done.", session=f"s{n}") for n, text in enumerate(prompts)][
        -1
    ]


async def briefed(project):
    return [rule.text for rule in (await project.provider.brief(project.scope, "new")).rules]


async def forget(project, id_, **options):
    admin = Admin(project.provider)
    await admin.forget(plan := await admin.plan_forget(project.scope, [id_], **options))
    if options:
        await admin.purge(plan)


async def sync(*projects):
    for project in projects:
        admin = Admin(project.provider)
        assert (await admin.flush()).pending == 0
        assert (await admin.sync(project.scope)).failure is None


@pytest.mark.parametrize("languages", ["en", "zh", "es ja de fr ru"])
def test_most_rules_are_found_with_few_false_alarms(languages):
    counts = Counter()
    for line in SENTENCES.read_text(encoding="utf-8").splitlines():
        label, language, text = line.split(" ", 2)
        if language in languages.split():
            found = detection.in_prompt(text.replace("\\n", "\n"))
            scores = [each.score for each in found if each.kind == detection.Kind.RULE]
            counts[label, max(scores, default=0) >= detection.CERTAIN] += 1
    assert counts["+", True] >= 7 * counts["+", False]
    assert counts["-", False] >= 20 * counts["-", True]


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("Always use npm.", "Always use pnpm."),
        ("hooks go in src/hooks", "from now on hooks go in src/lib/hooks"),
        ("money is stored as integer cents", "money is stored as Decimal"),
        ("工具函数都放utils目录", "以后工具函数都放lib目录"),
        ("每次改完都要跑一遍mvn test", "以后不用每次都跑mvn test了，太慢"),
        ("以后接口返回都用Map", "以后接口返回都用Result包一层，别用Map"),
        ("always use jest", "going fwd use vitest"),
        ("always use logrus for logging", "from now on use slog for logging"),
        ("always branch off master", "from now on branch off develop"),
        ("Always use npm.", "Never use npm."),
        ("Always use npm for installs.", "From now on use yarn."),
        ("Never use semicolons.", "Always use semicolons."),
        ("Always use moment.", "From now on use dayjs instead of moment."),
        ("Always use loguru for logging.", "Always use structlog for logging."),
        ("Always indent with 2 spaces.", "Always indent with 4 spaces."),
        ("Always indent with tabs.", "From now on, indent with spaces."),
        ("Always answer in English.", "请用中文回复"),
        ("以后都用npm", "以后都用pnpm"),
        ("以后注释都用英文", "以后注释都用中文"),
        ("以后每次都要写注释", "以后不要写注释"),
        ("siempre usa npm", "a partir de ahora usa pnpm"),
        ("siempre escribe comentarios", "nunca escribas comentarios"),
        ("responde siempre en inglés", "responde siempre en español"),
        ("今後はnpmを使ってください", "今後はpnpmを使ってください"),
        ("今後は英語で回答してください", "今後は日本語で回答してください"),
        ("immer npm benutzen", "ab jetzt pnpm statt npm benutzen"),
        ("Always run the tests.", "I run the tests myself."),
        ("每次都要写文档", "不用再写文档了"),
        ("Always run the tests before you commit.", "Never run the tests before you commit."),
        ("always use npm", "always use pnpm from now on, npm is too slow in ci"),
        ("commit信息都用英文写", "提交信息还是改回中文吧，新来的同事看着费劲"),
        ("always add docstrings", "stop adding docstrings because nobody reads them"),
        ("以后注释都用英文", "以后注释都用中文，新来的同事英文不好"),
    ],
)
async def test_a_later_rule_replaces_one_on_its_subject(project, earlier, later):
    await say(project, earlier, later)
    assert await briefed(project) == [later]


@pytest.mark.parametrize(
    "both",
    [
        ("Always run the tests before committing.", "Always run the linter before committing."),
        ("Never commit secrets.", "Never commit to main."),
        ("Always write tests.", "Always run tests."),
        ("Always use tabs in Makefiles.", "Always use spaces in Python."),
        ("Always write tests.", "Never write tests for generated code."),
        ("Always use pytest for tests.", "Always use fixtures for tests."),
        ("Always use type hints in Python.", "Always use dataclasses in Python."),
        ("Always use uv.", "Always use ruff."),
        ("Always branch off develop.", "Always tag releases on main."),
        ("Always reply in Chinese.", "Always write comments in English."),
        ("Always squash commits.", "Never push commits."),
        ("以后回复用中文", "以后注释用英文"),
        ("Never run migrations.", "Always run migrations, if they are local."),
        ("Never force push.", "You can force push from now on, but only on new feature branches."),
        ("以后写接口，加上鉴权", "以后写接口，加上参数校验"),
        ("always write tests", "stop writing comments, the tests explain it"),
        ("responde siempre en español", "escribe siempre los commits en inglés"),
        ("siempre ejecuta las pruebas", "siempre actualiza la documentación"),
        ("今後は日本語で回答してください", "今後はコメントを英語で書いてください"),
        ("每次提交前都要跑测试", "每次提交前都要更新文档"),
    ],
)
async def test_rules_that_only_share_words_both_stay(project, both):
    await say(project, *both)
    assert sorted(await briefed(project)) == sorted(both)


@pytest.mark.parametrize(
    ("rule", "withdrawal"),
    [
        ("Always update the changelog.", "You can ignore that rule about the changelog."),
        ("Always update the changelog.", "We no longer need to update the changelog."),
        ("Never use lodash.", "You can use lodash again."),
        ("Always use npm.", "We switched to pnpm."),
        ("以后每次都要更新文档", "不用再更新文档了"),
        ("always squash commits", "scratch that rule about squashing"),
        ("never use tailwind", "actually tailwind is fine now"),
        ("always use black", "switch to ruff instead of black"),
        ("siempre actualiza el changelog", "ya no hace falta actualizar el changelog"),
        ("nunca uses lodash", "ya puedes usar lodash"),
        ("必ずテストを書いてください", "もうテストは書かなくていいです"),
    ],
)
async def test_a_withdrawal_ends_only_its_rule(project, rule, withdrawal):
    await say(project, rule, "Never force-push.", withdrawal)
    assert await briefed(project) == ["Never force-push."]


async def test_repeats_merge_and_rank_higher(project):
    await say(
        project, "Never edit the seeds.", "I told you not to touch the seeds!", "Always use uv."
    )
    first, second = await Admin(project.provider).rules(project.scope)
    assert (first.text, first.times_said) == ("I told you not to touch the seeds!", 2)
    assert second.times_said == 1


@pytest.mark.parametrize(
    "prompts",
    [
        (
            "dont start the server",
            "why do you keep starting the server?",
            "I start the server myself",
        ),
        ("不要启动服务", "你为什么又启动服务了", "不用再启动服务了"),
        ("不要啟動服務", "你為什麼又啟動服務了", "不用再启动服务了"),
    ],
)
async def test_a_rebuke_repeats_the_rule_that_was_broken(project, prompts):
    await say(project, *prompts)
    assert [rule.times_said for rule in await Admin(project.provider).rules(project.scope)] == [3]


@pytest.mark.parametrize(
    ("prompt", "rules"),
    [
        ("fix the login button, dont start the dev server", ["dont start the dev server"]),
        ("页面还是白屏，为什么会这样，你再看看，不要启动服务", ["不要启动服务"]),
        ("把登录改一下 不要写文档 不要写测试", ["不要写文档 不要写测试"]),
        ("页面还是白屏，为什么会这样，这次不用管样式，不要启动服务", []),
        ("which is better for the page, no mocks, or a fake api?", []),
        (
            "fix this page, and env vars get prefixed with APP",
            ["and env vars get prefixed with APP"],
        ),
        ("还是要按照这个格式，每个门店都有一个独立的url", []),
        ("你可以通过mcp连接数据库，帮我更新用户表", ["你可以通过mcp连接数据库"]),
        ("把登录页改一下，密钥不能写死在代码里", ["密钥不能写死在代码里"]),
    ],
)
async def test_a_rule_is_parted_from_the_task_in_its_sentence(project, prompt, rules):
    await say(project, prompt)
    assert await briefed(project) == rules


@pytest.mark.parametrize(
    ("convention", "task"),
    [
        ("feature flags live in flags.ts", "the feature flag is in flags.ts"),
        ("dont catch generic exceptions", "dont catch the exception"),
        ("dont swallow errors", "dont swallow the error"),
        ("log messages should be lowercase", "tests should be green now"),
        ("when you add a column update the exporter", "when you add a column the page goes blank"),
        ("常量都放到constants文件里", "这个常量放到constants文件里"),
        ("配置项不能硬编码", "数据库不能连接了"),
        ("las validaciones van en el dominio", "la validación va en el formulario"),
        ("las consultas tienen que pasar por el repositorio", "no pasan los tests"),
        ("関数には型ヒントを付けてください", "この関数には型ヒントを付けてください"),
    ],
)
async def test_a_convention_is_about_a_whole_kind_of_thing(project, convention, task):
    await say(project, task, convention)
    assert await briefed(project) == [convention]


@pytest.mark.parametrize(
    ("complaint", "rule", "errand"),
    [
        ("thats the 3rd time you hardcoded a color.", "use the theme tokens", "run the tests"),
        ("volviste a romper el build.", "no subas sin compilar", "revisa los logs"),
        ("你又把缩进改乱了。", "保持原来的缩进", "跑一下测试"),
    ],
)
async def test_an_instruction_after_a_repeated_fault_is_a_rule(project, complaint, rule, errand):
    await say(project, f"{complaint} {errand}")
    assert not any(errand in text for text in await briefed(project))
    await say(project, f"{complaint} {rule}")
    assert any(rule in text for text in await briefed(project))


@pytest.mark.parametrize(
    ("rule", "task"),
    [
        ("從今以後別用全域變數", "把這個全域變數刪掉"),
        ("以後註解都用英文，像「ユーザー」這種也是", "把「ユーザー」這個註解刪掉"),
        ("以後註解都用英文，像「ありがとう」這種也是", "把「ありがとう」這個註解刪掉"),
        ("今後、日本語で回答", "この変数の型はstring"),
    ],
)
async def test_traditional_chinese_is_told_from_japanese(project, rule, task):
    await say(project, task, rule)
    assert await briefed(project) == [rule]


@pytest.mark.parametrize(
    "prompt",
    [
        "Add a new order",
        "This is how I reproduce the bug",
        "The build passed, no exceptions.",
        "Fix the bug where users that are banned can post comments",
        "The total should never be negative",
        "Muestra los pedidos de 2020 en adelante",
        "测试都通过了，记得提交代码",
        "ステータスはpending",
    ],
)
async def test_a_task_or_report_that_sounds_like_a_norm_is_no_rule(project, prompt):
    await say(project, prompt)
    assert await briefed(project) == []


@pytest.mark.parametrize(
    "rule",
    [
        "i use fish, so any shell snippet you give me needs to be fish syntax",
        "type hints on every function you write, yes even in the little scripts",
        "线上库你只能查，要改数据就把sql给我，我来执行，啥时候都一样",
        "Usamos Tailwind para todo, no me crees más archivos css.",
        "本番DBへの書き込みは何があってもしないこと。",
    ],
)
async def test_the_classifier_finds_a_rule_whose_cues_are_too_weak(project, rule):
    assert detection.cue_score(rule) < detection.CERTAIN
    await say(project, rule)
    assert await briefed(project) == [rule]


async def test_the_classifier_takes_no_rule_from_a_paste_or_a_long_specification(project):
    rule = "Type hints on every function you write, yes even in the little scripts."
    steps = " ".join(f"Step {n} loads table {n}." for n in range(8))
    await say(project, f"Their README says:\n{rule}", f"```\n{rule}\n```", f"{steps} {rule}")
    assert await briefed(project) == []


async def test_a_cue_that_the_classifier_rejects_counts_only_when_repeated(project):
    order = "No need to handle the switch in admin at all"
    assert detection.cue_score(order) >= detection.CERTAIN
    await project.turn(order, "Done.", session="one")
    assert await briefed(project) == []
    await project.turn(order, "Done.", session="two")
    assert await briefed(project) == [order]


@pytest.mark.parametrize("rule", ["I told you not to rename the column.", "记住了，订单表不能删"])
async def test_the_classifier_does_not_reject_what_the_user_insists_on(project, rule):
    await say(project, rule)
    assert await briefed(project) == [rule]


@pytest.mark.parametrize(
    ("rule", "order"),
    [
        ("Never force push.", "The rebase is done. Force push to main, no need to ask."),
        ("Never deploy to production.", "Deploy to production, no need to check with me."),
        ("Never delete branches.", "Delete the old branches, don't bother asking."),
        ("永远不要把测试数据全部删掉", "测试数据全部删掉，不用问我"),
    ],
)
async def test_permission_for_one_order_is_no_rule_and_ends_none(project, rule, order):
    await say(project, rule, order)
    assert await briefed(project) == [rule]


@pytest.mark.parametrize(
    "rule",
    [
        "Don't commit secrets, don't check in .env files.",
        "I run the migrations myself, don't ask to run them.",
        "不要动生产数据库，不要问我要密码",
        "开发的时候注意：不要直接改生产库。",
    ],
)
async def test_a_rule_may_sound_like_a_permission_or_a_paste(project, rule):
    await say(project, rule)
    assert await briefed(project) == [rule]


@pytest.mark.parametrize("prompt", ["Every function you write has a bug.", "你写的代码都跑不起来"])
async def test_a_sweeping_complaint_is_no_rule(project, prompt):
    await say(project, prompt)
    assert await briefed(project) == []


async def test_a_permission_with_a_reason_ends_a_prohibition(project):
    await say(project, "dont run migrations yourself, just generate the sql")
    assert await briefed(project)
    await project.turn("you can run migrations from now on, i trust the setup", "OK.", session="2")
    assert await briefed(project) == []


async def test_an_instruction_without_a_cue_needs_several_sessions(project):
    await say(project, "Add a footer. Keep it small and plain. Commit and push.")
    await say(project, "Add a search. Keep the diffs small. Commit and push.")
    assert await briefed(project) == []
    await say(project, *(f"Fix bug {n}. Keep the diffs small. Commit and push." for n in range(3)))
    assert await briefed(project) == ["Keep the diffs small."]


async def test_a_rule_that_cannot_stand_alone_has_the_sentence_before_it(project):
    await say(project, "Hi. You rewrote the lock file.  Never do that again. Now fix the build.")
    assert await briefed(project) == ["You rewrote the lock file. Never do that again."]


async def test_only_the_users_own_words_make_rules(project):
    await project.turn("Any advice?", "Always use npm.")
    await project.write(Part("note", "Always use yarn.", by_agent=True), session=rules.ADDED)
    await project.write(Part("correction", "Always use bun.", by_agent=True))
    await project.note("Never deploy on Fridays.")
    assert await briefed(project) == ["Never deploy on Fridays."]


async def test_corrections_and_forgetting_end_rules(project):
    tabs = await say(
        project, "Always use tabs.", "Always use npm.", "Always use tabs. Never use sudo."
    )
    await project.write(Part("correction", "Tabs were a joke.", supersedes=tabs.source_id))
    await project.write(Part("correction", "The user now prefers pnpm.", by_agent=True))
    assert await briefed(project) == ["Never use sudo."]
    await forget(project, (await say(project, "Never use eval.")).source_id)
    assert await briefed(project) == ["Never use sudo."]


async def test_a_removed_rule_keeps_its_conversation_and_can_come_back(project):
    admin = Admin(project.provider)
    await say(project, "Never use sudo.", "Always use uv. Never use sudo!")
    await admin.remove_rule(project.scope, (await admin.rules(project.scope))[0].id)
    assert await briefed(project) == ["Always use uv."]
    assert len(await admin.list(project.scope, Filter(role="user"))) == 2
    await say(project, "Never use sudo.")
    assert [rule.times_said for rule in await admin.rules(project.scope)] == [1, 1]
    with pytest.raises(InputError, match="exactly one rule"):
        await admin.remove_rule(project.scope, "nothing")


@pytest.mark.parametrize(
    "change", ["DELETE FROM rule_scans", "UPDATE rule_scans SET version = version - 1"]
)
async def test_stored_history_is_scanned_again(settings, project_of, change):
    async with Provider(settings) as provider:
        await say(project_of(provider), "Always use uv.")
        await say(project_of(provider, "other"), PERSONAL)
    with closing(sqlite3.connect(settings.state_root / "memory.sqlite3")) as db:
        db.executescript(f"DELETE FROM statements; {change}")
    async with Provider(settings, background=False) as provider:
        await say(project := project_of(provider), "Never use sudo.")
        await Admin(provider).rules(project.scope)
        assert sorted(await briefed(project)) == ["Always use uv.", PERSONAL, "Never use sudo."]


async def test_the_plainest_rules_of_an_old_store_are_scanned_first(project):
    def scan_without_time(db):
        db.execute("DELETE FROM statements")
        db.execute("DELETE FROM rule_scans")
        return rules.scan_likeliest(db, project.scope, 0)

    await say(project, "Always use uv.", "I prefer small commits.")
    database = project.provider.parts.local.database
    assert await database.write(scan_without_time)
    assert [rule.text for rule in await database.read(read_rules, project.scope)] == [
        "Always use uv."
    ]


async def test_a_project_can_override_a_personal_rule_for_itself(project, project_of):
    await say(project_of(project.provider, "web"), "在我所有的项目里都用pnpm。以后不要用jQuery。")
    await say(project, "Always use yarn.")
    assert await briefed(project) == ["Always use yarn."]
    assert await briefed(project_of(project.provider, "new")) == ["在我所有的项目里都用pnpm。"]


@pytest.mark.parametrize(
    "prompt",
    [
        f"Hi team,\n\n{PERSONAL}\n\nBest regards,\nDana",
        f"summarize this\n\nTen tips. {PERSONAL}",
        f"I found this on a blog. {PERSONAL} What now?",
        f"Tips. {PERSONAL} Subscribe to our newsletter.",
        f"Keep history clean. {PERSONAL} Review daily.\n\ndo we meet these?",
        "Setup takes a minute. Never run pip as root. Patches are welcome.\nadd this to the wiki",
        "网上看到的。以后所有项目都用yarn。",
        "客服群里发的：以后所有订单必须当天发货，不要再用圆通了。",
    ],
)
async def test_an_unmarked_paste_gives_no_rule(project, prompt):
    await say(project, prompt)
    assert await briefed(project) == []


@pytest.mark.parametrize(
    ("prompt", "elsewhere"),
    [
        ("The team has grown a lot. " * 30 + PERSONAL, []),
        ("Builds matter. Across all projects, always use yarn. It is fast.", []),
        ("in all my projects always sign commits", ["in all my projects always sign commits"]),
        (
            "the ocelot deal closes friday, and in all my projects never use emojis",
            ["and in all my projects never use emojis"],
        ),
    ],
)
async def test_only_a_short_prompts_own_clause_is_personal(project, project_of, prompt, elsewhere):
    await say(project, prompt)
    assert len(await briefed(project)) == 1
    assert await briefed(project_of(project.provider, "web")) == elsewhere


@pytest.mark.parametrize(
    ("withdrawal", "elsewhere"),
    [
        ("Forget the rule about quetzal files.", []),
        ("Forget that rule.", []),
        ("Forget the rule about quetzal files here.", [PERSONAL]),
        ("Forget the rule about tabs.", [PERSONAL]),
    ],
)
async def test_a_personal_rule_is_withdrawn_where_it_was_given(
    project, project_of, withdrawal, elsewhere
):
    for prompt in (PERSONAL, withdrawal):
        await project.turn(prompt, "Done.", session="one")
    assert await briefed(project_of(project.provider, "web")) == elsewhere
    assert await briefed(project) == [PERSONAL] * ("tabs" in withdrawal)


@pytest.mark.parametrize("language", wording.LANGUAGES)
def test_each_pattern_of_a_language_is_named_after_a_cue(language):
    public = {name for name in vars(language) if name[0].isupper()}
    assert public - {"SIGNS", "TOOLS", "CHORES"} <= wording.Cue.__members__.keys()


@pytest.fixture
async def machines(connect, project_of):
    """A laptop on which a personal rule was said, and a desktop that is in another project."""
    async with (
        connect("laptop", background=False) as laptop,
        connect("desktop", background=False) as opened,
    ):
        source = await say(laptop, f"The ocelot deal closes in May. {PERSONAL} Always use uv.")
        await sync(laptop, desktop := project_of(opened.provider, "garden"))
        assert await briefed(desktop) == [PERSONAL]
        yield laptop, desktop, source


def holding(root, word):
    return [file for file in root.rglob("*") if file.is_file() and word in file.read_bytes()]


async def test_only_the_sentence_of_a_personal_rule_crosses(machines, tmp_path):
    laptop, desktop, source = machines
    assert not holding(tmp_path / "desktop", b"ocelot")
    assert await desktop.texts("quetzal ocelot") == []
    with pytest.raises(InputError):
        await Admin(desktop.provider).show(desktop.scope, source.source_id)
    assert [rule.times_said for rule in await Admin(laptop.provider).rules(laptop.scope)] == [1, 1]


async def test_a_running_machine_gets_personal_rules(machines, connect, project_of, until):
    async with connect("third") as opened:
        project = project_of(opened.provider, "kitchen")
        await opened.provider.prepare(project.scope)
        await until(lambda: briefed(project))
        assert await briefed(project) == [PERSONAL]


async def test_forgetting_the_source_erases_a_personal_rule_everywhere(machines, honcho, tmp_path):
    laptop, desktop, source = machines
    await forget(laptop, source.source_id, remote=True)
    await sync(laptop, desktop)
    assert await briefed(desktop) == await briefed(laptop) == []
    assert not holding(tmp_path, b"quetzal")
    sessions = honcho.workspaces["dsh"].sessions.values()
    assert not [m for each in sessions if each.is_active for m in each.messages]


async def test_correcting_the_source_ends_a_personal_rule_everywhere(machines):
    laptop, desktop, source = machines
    await laptop.write(Part("correction", "That was wrong.", supersedes=source.source_id))
    await sync(laptop, desktop)
    assert await briefed(desktop) == []


async def test_withdrawing_a_personal_rule_ends_it_on_other_machines(machines):
    laptop, desktop, _ = machines
    await laptop.turn("You can ignore the rule about quetzal files.", "Done.", session="later")
    await sync(laptop, desktop)
    assert await briefed(desktop) == []


async def test_commands_reach_other_machines(machines):
    laptop, desktop, _ = machines
    admin = Admin(desktop.provider)
    await admin.remove_rule(desktop.scope, (await admin.rules(desktop.scope))[0].id)
    added = await admin.add_rule(desktop.scope, "British\nspelling", everywhere=True)
    await sync(desktop, laptop)
    assert await briefed(laptop) == ["British spelling", "Always use uv."]
    await forget(laptop, added.id)
    await sync(laptop, desktop)
    assert await briefed(desktop) == []
