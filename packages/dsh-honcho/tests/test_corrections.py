from datetime import UTC, datetime

import pytest

from dsh_honcho import Corrections, Hit, Record, Scope


def hit(name, day, supersedes=None):
    role = "correction" if supersedes else "note"
    when = datetime(2026, 1, day, tzinfo=UTC)
    scope = Scope("dsh", "user", "billing")
    return Hit(Record(scope, "s", name, name, role, name, when, "user", "agent", supersedes), name)


def test_a_correction_wins_even_if_its_clock_was_behind():
    history = [hit("npm", 9), hit("yarn", 8, "npm"), hit("pnpm", 7, "yarn")]
    assert Corrections(history).apply(history) == history[-1:]


def test_a_ring_ends_at_its_newest_member():
    history = [hit("a", 1, "b"), hit("b", 2, "a")]
    assert Corrections(history).apply(history) == history[-1:]


def test_a_long_chain_is_followed_to_its_end():
    history = [hit("0", 1), *(hit(str(n + 1), 1, str(n)) for n in range(5000))]
    assert Corrections(history).apply(history[:1]) == history[-1:]


def shown(note, earlier, later):
    history = [hit(note, 1), hit(earlier, 2, note), hit(later, 3, note)]
    return [each.text for each in Corrections(history).apply(history)]


@pytest.mark.parametrize(
    "texts",
    [
        ("We use npm.", "We use yarn now.", "Actually, we use pnpm."),
        ("We use npm.", "Use yarn.", "Use pnpm instead."),
        ("Packages come from npm.", "Use yarn instead of npm.", "Use pnpm, not npm."),
        ("Packages come from npm.", "Packages come from yarn.", "It is pnpm, not yarn."),
        ("Packages come from npm.", "Switched from npm to yarn.", "We moved from npm to pnpm."),
        ("CI runs on GitHub Actions.", "CI runs on Jenkins.", "CI runs on Travis CI now."),
        ("The limit is 100 a minute.", "The limit is 200 a minute.", "The limit is 750 a minute."),
        ("包管理器用 npm。", "包管理器改用 yarn。", "包管理器现在用pnpm了。"),
        ("依赖用 npm 安装。", "把 npm 换成 yarn。", "用 pnpm，不用 npm。"),
        (
            "Web runs in Paris and backups go to Paris.",
            "Web: Oslo, not Paris.",
            "Web: Rome, not Paris.",
        ),
        ("每周五部署。", "每周一部署。", "每周二部署。"),
    ],
)
def test_a_sibling_that_changes_the_same_words_replaces_the_earlier(texts):
    assert shown(*texts) == [texts[2]]


@pytest.mark.parametrize(
    "texts",
    [
        ("Deploy on Fridays from Oslo.", "Deploy on Mondays.", "Deploy from Bergen."),
        ("Deploy on Fridays from Oslo.", "Mondays.", "Bergen."),
        ("We use npm and Jest.", "We use yarn.", "We use Vitest."),
        ("The API uses Flask, Postgres.", "The API uses Django.", "The API uses MySQL."),
        ("We use npm and Jest.", "Use yarn, not npm.", "Use Vitest, not Jest."),
        ("We use npm.", "We use yarn, and CI caches it.", "We use pnpm."),
        ("Web has 2 pods, db has 2.", "Web has 3 pods, db has 2.", "Web has 2 pods, db has 4."),
        (
            "Web runs in Paris and backups go to Paris.",
            "Web runs in Oslo, not Paris.",
            "Backups go to Rome, not Paris.",
        ),
        ("Web runs in Paris and backups go to Paris.", "Oslo, not Paris.", "Rome, not Paris."),
        (
            "前端用 npm 安装，文档站用 npm 构建。",
            "前端用 yarn，不用 npm。",
            "文档站用 pnpm，不用 npm。",
        ),
        ("周五在北京部署。", "周一在北京部署。", "周五在上海部署。"),
        ("项目用 npm 和 Jest。", "项目用 yarn。", "项目用 Vitest。"),
    ],
)
def test_other_siblings_are_both_shown_newest_first(texts):
    assert shown(*texts) == [texts[2], texts[1]]


def test_each_branch_ends_at_its_last_link():
    history = [hit("a", 1), hit("b", 2, "a"), hit("c", 3, "a"), hit("d", 4, "b")]
    assert [each.text for each in Corrections(history).apply(history[:1])] == ["d", "c"]
