"""The evaluation on coding sessions reads and scores correctly, and recall holds a floor on it."""

import json
import shutil
from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path

import pytest

from dsh_honcho import source_id
from dsh_honcho_sdk import ProviderSettings, fetch_model
from evaluation.sessions import measures, projects
from evaluation.sessions.digests import SCOPE, Item, read_items
from evaluation.sessions.projects import LabelledRule, Need, Project, Question
from evaluation.sessions.replay import Blocks, replay
from evaluation.sessions.specstory import Turn, read_history

pytestmark = pytest.mark.usefixtures("one_loaded_model")

FIXTURES = Path(__file__).parent / "fixtures" / "sessions"
FLOORS = {"resume": 1, "rules": 0.8, "real rules": 0.8, "silent": 0.85}
CEILINGS = {"characters a turn": 700, "worst session": 6000}


def figures_of(project, blocks):
    samples = defaultdict(list)
    measures.score(project, blocks, samples)
    return {name: value for name, (value, _) in measures.summarize(samples).items()}


@pytest.mark.parametrize(
    ("model", "floors"),
    [
        (
            ProviderSettings().embedding_model,
            FLOORS | {"answered": 0.85, "helpful": 0.75, "on point": 0.5},
        ),
        ("", FLOORS | {"answered": 0.75, "helpful": 0.6}),
    ],
    ids=["default", "no model"],
)
async def test_recall_holds_its_floor_on_a_synthetic_history(tmp_path, model, floors):
    fetch_model(model)
    project = projects.load(FIXTURES / "toolshed", FIXTURES)

    figures = figures_of(project, await replay(project, tmp_path.resolve(), model))

    assert {name: figures[name] for name in floors if figures[name] < floors[name]} == {}
    assert {name: figures[name] for name in CEILINGS if figures[name] > CEILINGS[name]} == {}


def test_a_history_that_differs_from_the_labelled_one_is_refused(tmp_path):
    folder = shutil.copytree(FIXTURES / "toolshed", tmp_path / "toolshed")
    min(folder.iterdir()).unlink()
    with pytest.raises(SystemExit, match="not the history that was labelled"):
        projects.load(folder, FIXTURES)


def save(folder, name, *messages):
    text = "".join(f"_**{speaker}**_\n\n{said}\n\n---\n\n" for speaker, said in messages)
    (folder / f"{name}.md").write_text(f"# A title\n\n{text}", encoding="utf-8")


@pytest.mark.parametrize(
    ("steps", "reply"),
    [
        (["Looking.", "Read file: a.py", "Fixed."], "Fixed."),
        (["Looking.\n<tool-use>\nls\n---\n</tool-use>\nFixed."], "Fixed."),
        (["<think>Hmm.</think>Fixed.", "```bash\ngit status\n```"], "Fixed."),
        (["Read file: a.py", "The cause.", "The fix."], "The cause.\n\nThe fix."),
        (["Read file: a.py"], ""),
    ],
)
def test_the_reply_is_the_last_prose_of_a_turn(tmp_path, steps, reply):
    agent = ("Agent (mode default)", "\n\n---\n\n".join(steps))
    save(tmp_path, "2026-03-01_09-30Z-fix", ("User (09:30)", "Fix it."), agent)
    start = datetime(2026, 3, 1, 9, 30, tzinfo=UTC)
    assert read_history(tmp_path) == [Turn(0, "2026-03-01_09-30Z-fix", 0, start, "Fix it.", reply)]


def test_sessions_come_oldest_first_and_a_chat_saved_twice_counts_once(tmp_path):
    one, two = [("User", "One"), ("Assistant", "1")], [("User", "Two"), ("Assistant", "2")]
    save(tmp_path, "2026-03-02_08-00Z-untitled", *one)
    save(tmp_path, "2026-03-02_08-00Z-renamed", *one, *two)
    save(tmp_path, "2026-03-01_08-00Z-earlier", *two)
    save(tmp_path, "notes", *one)
    turns = [(turn.number, turn.position, turn.user) for turn in read_history(tmp_path)]
    assert turns == [(0, 0, "Two"), (1, 0, "One"), (2, 1, "Two")]


def test_each_measure_on_a_few_blocks():
    fact, other, rule = (
        "Invoices are stored in Postgres.",
        "The logo is teal now.",
        "Never use pip.",
    )
    places = [("a", 0, fact), ("a", 1, other), *(("b", n, "A prompt") for n in range(4))]
    now = datetime(2026, 3, 1, tzinfo=UTC)
    project = Project(
        "small",
        [Turn(n, session, at, now, text, "") for n, (session, at, text) in enumerate(places)],
        [
            LabelledRule(is_clear=True, quotes=(rule,)),
            LabelledRule(is_clear=True, quotes=("Write tests first.",)),
            LabelledRule(is_clear=False, quotes=("Keep it tidy.",)),
        ],
        {2: Need("resume", (1,)), 3: Need("helpful", (0,)), 4: Need("none"), 5: Need("none")},
        [
            Question("Which database?", "direct", ("postgres",), (0,)),
            Question("Which colour?", "paraphrase", ("teal",), (1,)),
        ],
    )
    helpful, needless = f"[User, 2026-03-01, id 1] {fact}", f"[User, 2026-03-01, id 2] {other}"
    rules = "\n".join(f"[Rule, 2026-03-01] {text}" for text in (rule, "Keep it tidy.", "Push it."))
    size = len(helpful + needless)

    blocks = Blocks(["", "", "", helpful, "", needless], [helpful, helpful], rules)

    assert figures_of(project, blocks) == pytest.approx(
        {
            "answered": 1 / 2,
            "answered, direct": 1,
            "answered, paraphrase": 0,
            "helpful": 1,
            "resume": 0,  # Its turn was shown, but too late.
            "silent": 1 / 2,
            "on point": len(fact) / size,
            "rules": 1 / 2,
            "real rules": 2 / 3,
            "characters a turn": size / 6,
            "worst session": size,
        }
    )


@pytest.mark.parametrize(
    ("kind", "cited", "need", "counts"),
    [
        ("fix", {0}, "helpful", True),
        ("fix", {1}, "helpful", False),
        ("rule", {0}, "helpful", False),
        ("status", {0, 1, 2}, "helpful", True),
        ("status", {0, 1, 2, 3}, "helpful", False),
        ("status", {0, 1, 2, 3}, "resume", True),
    ],
)
def test_an_item_shows_the_turns_that_it_cites(kind, cited, need, counts):
    now, text = datetime(2026, 3, 1, tzinfo=UTC), "The ledger moved to Postgres."
    turns = [Turn(n, "ab"[n // 4], n % 4, now, "A prompt of some length", "") for n in range(6)]
    item = Item("", kind, text, frozenset(cited), 3)
    project = Project("small", turns, [], {5: Need(need, (0,))}, [], [item])
    block = f"[Summary of a fix, 2026-03-01, id 1] {text}"

    figures = figures_of(project, Blocks([""] * 5 + [block], [], ""))

    assert (figures[need], figures["on point"]) == (counts, counts * len(text) / len(block))


async def test_a_sessions_items_are_imported_after_its_last_turn(tmp_path):
    now, file = datetime(2026, 3, 1, tzinfo=UTC), tmp_path / "small.jsonl"
    places = [("a", 0), ("a", 1), ("b", 0)]
    turns = [Turn(n, *place, now, "Where are invoices?", "Here.") for n, place in enumerate(places)]
    row = {"project": SCOPE.project, "session": "a", "role": "digest", "created_at": str(now)}
    row |= {"kind": "fact", "text": "Invoices are in Postgres. (search: database)"}
    file.write_text(json.dumps(row | {"sources": [source_id(SCOPE, "a", "0", "user")]}))
    project = Project("small", turns, [], {}, [], read_items(file, turns))

    blocks = await replay(project, tmp_path.resolve() / "state", "")

    assert [project.items[0].text in block for block in blocks.turns] == [False, False, True]
