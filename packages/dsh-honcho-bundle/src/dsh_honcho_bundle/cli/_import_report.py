"""What `import` says: its problems, its counts, and what the user would not expect."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from dsh_honcho import InputError, Json
from dsh_honcho_bundle._config import Config
from dsh_honcho_bundle._importing.importer import Importer
from dsh_honcho_bundle.cli._output import counted, warn
from dsh_honcho_sdk import Intake

_PROBLEMS_SHOWN = 1000
_IDS_SHOWN = 5
_TALLIED = ("excluded", "private", "redacted", "truncated", "tombstones", "erased")


@dataclass(slots=True)
class Problems:
    """Says each problem as it is found, up to a number that anyone would read."""

    count: int = 0
    shown: list[Json] = field(default_factory=list)

    def report(self, place: str, error: InputError) -> None:
        self.count += 1
        if self.count <= _PROBLEMS_SHOWN:
            self.shown.append({"place": place, "code": error.code, "cause": error.cause})
            warn(f"{place}: {error} [{error.code}]")

    def unreadable(self, error: OSError) -> None:
        cause = f"It cannot be read: {error.strerror}."
        self.report(str(error.filename), InputError("unreadable_file", cause))


def count_outcomes(intake: Intake, importer: Importer) -> Json:
    total = sum(intake.counts.values(), Counter())
    projects: Counter[str] = Counter()
    for scope, outcomes in intake.counts.items():
        projects[scope.project] += outcomes["added"]
    return {
        "added": total["added"],
        "known": total["known"],
        "forgotten": total["forgotten"],
        **{name: importer.tally[name] for name in _TALLIED},
        "projects": dict(projects),
    }


def summary(counts: Json, dry_run: bool) -> str:
    added = counted(counts["added"], "memory", "memories")
    projects = [project for project, count in counts["projects"].items() if count]
    where = f" to {_some(projects)}" if projects else ""
    clauses = [
        f"{'Would add' if dry_run else 'Added'} {added}{where}",
        counts["known"] and f"{counts['known']:,} already known",
        counts["forgotten"] and f"{counts['forgotten']:,} left out as forgotten",
        counts["excluded"] and f"{counted(counts['excluded'], 'turn')} in excluded folders",
        counts["private"]
        and f"{counted(counts['private'], 'turn')} marked as not to be remembered",
        counts["erased"]
        and f"{counts['erased']:,} {'to erase' if dry_run else 'erased'} as forgotten elsewhere",
    ]
    return "; ".join(filter(None, clauses)) + "."


def notes(
    config: Config, intake: Intake, counts: Json, here: str | None, *, is_named: bool
) -> Iterator[str]:
    """Say what the user would not expect: above all, why a search here may find nothing."""
    if not (intake.counts or counts["problems"] or any(counts[name] for name in _TALLIED)):
        yield "The input holds no rows and no completed turns."
    if counts["redacted"]:
        yield f"Secrets were taken out of {counted(counts['redacted'], 'entry', 'entries')}."
    if counts["truncated"]:
        yield f"Cut to the size limit: {counted(counts['truncated'], 'entry', 'entries')}."
    user = config.provider.identity.user
    if peers := sorted({scope.human for scope in intake.counts} - {user}):
        yield (
            f"Some rows are about {_some(peers)}, and you are {user}, so you will not recall them."
            " If that is you, declare an alias and run `dsh-honcho sweep`."
        )
    others = [each for each in counts["projects"] if each != here]
    if others and is_named:
        yield (
            f"Rows of {_some(others)} keep their own project: --project is for those with none."
            f" To put everything in {here}, use --into."
        )
    elif others:
        yield (
            f"Rows of {_some(others)} are not recalled in this folder."
            f" See them with `dsh-honcho list --project {others[0]}`."
        )


def _some(ids: Sequence[str]) -> str:
    more = len(ids) - _IDS_SHOWN
    return ", ".join(ids[:_IDS_SHOWN]) + (f" and {more:,} more" if more > 0 else "")
