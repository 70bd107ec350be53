"""What `flush` and `outbox` do, and say."""

from dataclasses import asdict, dataclass
from pathlib import Path

from dsh_honcho import DshHonchoError, Json, UnavailableError
from dsh_honcho_bundle._config import load_config
from dsh_honcho_bundle.cli._output import (
    counted,
    progress,
    say,
    say_json,
    say_table,
    short_id,
    warn,
)
from dsh_honcho_bundle.cli._project import in_store
from dsh_honcho_sdk import Provider

_HEADER = ("ID", "STATE", "CODE", "PROJECT", "HONCHO SESSION AND DESTINATION")


@dataclass(frozen=True, slots=True)
class Flushed:
    """How a flush ended."""

    delivered: int
    pending: int
    dead: int
    failure: DshHonchoError | None

    def describe(self) -> Json:
        return {
            "delivered": self.delivered,
            "pending_deliveries": self.pending,
            "dead_letter_count": self.dead,
            "error_code": self.failure and self.failure.code,
        }

    def __str__(self) -> str:
        dead = f"; {self.dead:,} set aside (`dsh-honcho outbox list`)" if self.dead else ""
        return f"Delivered {self.delivered:,}; {self.pending:,} pending{dead}."


async def deliver(provider: Provider) -> Flushed:
    """Flush, and find out what became of each delivery."""
    deliveries = provider.deliveries
    before = {row.delivery_id: row.state for row in await deliveries.undelivered()}
    pending = await deliveries.flush(progress("Delivering"))
    after = {row.delivery_id: row.state for row in await deliveries.undelivered()}
    outcomes = [after.get(id_) for id_, state in before.items() if state == "pending"]
    failure = await provider.why_pending() if pending else None
    if failure is None and "dead-letter" in outcomes:
        failure = UnavailableError(
            "dead_letter", "Some deliveries had to be set aside.", "Run `dsh-honcho outbox list`."
        )
    dead = list(after.values()).count("dead-letter")
    return Flushed(outcomes.count(None), pending, dead, failure)


def flush(named: Path | None, as_json: bool) -> None:
    config = load_config(named)
    flushed = in_store(config, deliver)
    if as_json:
        say_json(flushed.describe())
    else:
        say(str(flushed) if config.provider.base_url else "Honcho is not set up: nothing to send.")
    if flushed.failure:
        raise flushed.failure


def list_(named: Path | None, as_json: bool) -> None:
    rows = in_store(load_config(named), lambda provider: provider.deliveries.undelivered())
    if as_json:
        say_json([asdict(row) for row in rows])
    elif rows:
        cells = [
            (
                short_id(row.delivery_id),
                row.state,
                row.code or "-",
                row.project or "-",
                f"{row.honcho_session} {row.destination}" if row.destination else "-",
            )
            for row in rows
        ]
        say_table(_HEADER, cells)
    else:
        warn("The outbox is empty.")


def retry(named: Path | None, ids: list[str], *, redirect: bool, as_json: bool) -> None:
    async def work(provider: Provider) -> tuple[int, int]:
        retried = await provider.deliveries.retry(ids)
        return retried, await provider.deliveries.redirect() if redirect else 0

    retried, redirected = in_store(load_config(named), work)
    if as_json:
        say_json({"retried": retried, "redirected": redirected})
        return
    say(f"Made {counted(retried, 'dead letter')} pending again.")
    if redirect:
        say(f"Redirected {counted(redirected, 'delivery', 'deliveries')}.")
    if retried or redirected:
        say("A running DSH sends them by itself, and `dsh-honcho flush` does so now.")
