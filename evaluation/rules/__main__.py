"""Fit the rule classifier, write its weights, and print how the detector does with and without it.

The threshold is the lowest at which the detector is about as precise on the tuning projects as the
cues alone, when each project is judged by weights that were fitted without it.
"""

import argparse
import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from dsh_honcho_sdk._text.rules import classifier, detection
from evaluation.rules import examples
from evaluation.rules.regression import fit
from evaluation.sessions.projects import TUNING, Project, load

_THRESHOLDS = (1.0, 0.5, 0.25, 0.0, -0.25, -0.5)
_MOST_PRECISION_LOST = 0.05

Weights = dict[str, float]


class Found(NamedTuple):
    clear_rules: int
    real_sentences: int
    sentences: int

    @property
    def precision(self) -> float:
        return self.real_sentences / self.sentences


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m evaluation.rules", description=__doc__)
    parser.add_argument("histories", type=Path, help="the folder that holds the tuning projects")
    folder = parser.parse_args().histories
    projects = [load(folder / name) for name in TUNING]
    labelled = [*examples.made_up(), *(each for p in projects for each in examples.real(p))]
    folds = [(p, fit([each for each in labelled if each.source != p.name])) for p in projects]

    by_cues = _in_projects([(project, {}) for project in projects])
    print("Cues alone:", by_cues)
    _print_test_sets({})
    chosen = _THRESHOLDS[0]
    for threshold in _THRESHOLDS:
        found = _in_projects([(p, _shifted(weights, threshold)) for p, weights in folds])
        print(f"Threshold {threshold}:", found)
        if found.precision < by_cues.precision - _MOST_PRECISION_LOST:
            break
        chosen = threshold
    weights = _shifted(fit(labelled), chosen)
    print(f"With the classifier, at {chosen}:")
    _print_test_sets(weights)
    text = json.dumps(weights, ensure_ascii=False, separators=(",", ":"))
    Path(classifier.__file__).with_name("weights.json").write_text(f"{text}\n", encoding="utf-8")


def _shifted(weights: Weights, threshold: float) -> Weights:
    return weights | {classifier.BIAS: round(weights[classifier.BIAS] - threshold, 2)}


def _rules(prompt: str) -> list[detection.Statement]:
    return [
        each
        for each in detection.in_prompt(prompt)
        if each.kind == detection.Kind.RULE and each.score >= detection.CERTAIN
    ]


def _in_projects(folds: Sequence[tuple[Project, Weights]]) -> Found:
    """Count the distinct sentences that are taken for rules."""
    clear, is_real = set(), {}
    for project, weights in folds:
        with patch.object(classifier, "_weights", lambda fitted=weights: fitted):
            for turn in project.turns:
                for start, stop, *_ in _rules(turn.user):
                    said = examples.rules_said(project, turn.user, start, stop)
                    clear |= {(project.name, n) for n in said if project.rules[n].is_clear}
                    is_real[project.name, turn.user[start:stop]] = bool(said)
    return Found(len(clear), sum(is_real.values()), len(is_real))


def _print_test_sets(weights: Weights) -> None:
    for name in ("test_prompts.txt", "test_prompts_other_subjects.txt"):
        prompts = list(examples.labelled_lines(name))
        with patch.object(classifier, "_weights", lambda: weights):
            found = Counter(is_rule for prompt, is_rule in prompts if _rules(prompt))
        total = Counter(is_rule for _, is_rule in prompts)
        print(
            f"  {name}: {found[True]} of {total[True]} rules,",
            f"{found[False]} of {total[False]} other prompts",
        )


if __name__ == "__main__":
    main()
