from datetime import UTC, datetime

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
