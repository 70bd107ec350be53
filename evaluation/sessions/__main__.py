"""Scores recall on real coding sessions, beside mem0. `fit FOLDER` fits recall's weights instead.

FOLDER holds one folder of SpecStory files for each project, as docs/performance.md describes.
"""

import argparse
import asyncio
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from dsh_honcho_sdk import fetch_model
from evaluation.bench import stores
from evaluation.bench.rival import Rival
from evaluation.bench.synthetic import MODEL
from evaluation.sessions import fit, measures, projects
from evaluation.sessions.mem0_replay import replay_mem0
from evaluation.sessions.projects import HELD_OUT, TUNING, Project
from evaluation.sessions.replay import NEUTRAL_PROMPT, Blocks, replay
from evaluation.tables import markdown

_PROGRAM = "python -m evaluation.sessions"
_IN_CHARACTERS = ("characters a turn", "worst session")


def _options(arguments: Sequence[str]) -> argparse.Namespace:
    parser, names = argparse.ArgumentParser(_PROGRAM, description=__doc__), (*TUNING, *HELD_OUT)
    add = parser.add_argument
    add("folder", type=Path, metavar="FOLDER")
    add("--projects", nargs="+", choices=names, default=names, help="the projects to replay")
    add("--digests", type=Path, metavar="DIR", help="import each project's digests from there")
    add("--model", default=MODEL, help="our embedding model")
    add("--no-model", action="store_const", dest="model", const="", help="recall by words alone")
    systems = parser.add_mutually_exclusive_group()
    systems.add_argument("--no-mem0", action="store_true", help="leave mem0 out")
    systems.add_argument("--only-mem0", action="store_true", help="leave dsh-honcho out")
    add("--save", type=Path, metavar="DIR", help="write each prompt and our block for it there")
    add("--cache", type=Path, default=stores.CACHE, metavar="DIR", help="for mem0 and its results")
    return parser.parse_args(arguments)


def _load(folder: Path, names: Sequence[str], digests: Path | None) -> list[Project]:
    if missing := [name for name in names if not (folder / name).is_dir()]:
        raise SystemExit(f"{folder} lacks {', '.join(missing)}. See docs/performance.md.")
    if missing := [name for name in names if digests and not (digests / f"{name}.jsonl").exists()]:
        raise SystemExit(f"{digests} lacks the digests of {', '.join(missing)}.")
    return [projects.load(folder / name, digests=digests) for name in names]


def _replays(project: Project, options: argparse.Namespace) -> Iterator[tuple[str, Blocks]]:
    if not options.only_mem0:
        fetch_model(options.model)
        with TemporaryDirectory() as state:
            blocks = asyncio.run(replay(project, Path(state).resolve(), options.model))
        if options.save:
            _save(project, blocks, options.save)
        yield "dsh-honcho", blocks
    if not options.no_mem0:
        fetch_model(MODEL)
        yield from replay_mem0(project, Rival(options.cache)).items()


def _save(project: Project, blocks: Blocks, folder: Path) -> None:
    prompts = [
        *((f"Turn {t.number}, at {t.position} in its session", t.user) for t in project.turns),
        *((f"Question, {question.style}", question.text) for question in project.questions),
        ("Neutral prompt", NEUTRAL_PROMPT),
    ]
    shown = zip(prompts, [*blocks.turns, *blocks.questions, blocks.neutral], strict=True)
    entries = (f"===== {title}\n{text}\n----- Block\n{block}\n" for (title, text), block in shown)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{project.name}.txt").write_text("\n".join(entries), encoding="utf-8")


def _table(title: str, samples: dict[str, measures.Samples]) -> str:
    """Give each measure for each system, with the number of samples in brackets."""
    table: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for system, own in samples.items():
        for measure, (value, count) in measures.summarize(own).items():
            is_size = measure in _IN_CHARACTERS
            table[measure][system] = f"{value:,.0f}" if is_size else f"{value:.0%} ({count})"
    return markdown(title, table)


def _score(arguments: Sequence[str]) -> None:
    options = _options(arguments)
    loaded = _load(options.folder, list(dict.fromkeys(options.projects)), options.digests)
    for title, names in (("Tuning", TUNING), ("Held out", HELD_OUT)):
        samples: defaultdict[str, measures.Samples] = defaultdict(lambda: defaultdict(list))
        chosen = [project for project in loaded if project.name in names]
        for project in chosen:
            print(f"Replaying {project.name}: {len(project.turns)} turns.", file=sys.stderr)
            for system, blocks in _replays(project, options):
                measures.score(project, blocks, samples[system])
        if chosen:
            print(_table(f"{title}: {', '.join(p.name for p in chosen)}", samples), flush=True)


def _fit(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(f"{_PROGRAM} fit", description=fit.__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument(
        "--digests", type=Path, metavar="DIR", help="fit the items' weights instead"
    )
    options = parser.parse_args(arguments)
    tuning = _load(options.folder, TUNING, options.digests)
    fetch_model(MODEL)
    weights = fit.fit(fit.collect(tuning, stores.model()))
    name = "item_weights.json" if options.digests else "weights.json"
    print(f"Wrote {fit.write_weights(weights, name)}.")


def main(arguments: Sequence[str]) -> None:
    if arguments and arguments[0] == "fit":
        _fit(arguments[1:])
    else:
        _score(arguments)


if __name__ == "__main__":
    main(sys.argv[1:])
