"""What memory costs in real DSH: the delay before a turn's first request, and the worker itself."""

import re
import time
from pathlib import Path

import psutil

from dsh_honcho import Json
from dsh_honcho_bundle.dsh import plugin_row
from dsh_honcho_bundle.dsh.offline import ScriptedModel, offline_dsh
from evaluation.bench import synthetic
from evaluation.bench.stores import Stores
from evaluation.bench.timing import Table, ours, percentiles, share_related

_WARM_UP, _TURNS, _SETTLE_SECONDS, _IDLE_SECONDS = 10, 100, 3, 10


class _TimedModel(ScriptedModel):
    """Notes when the latest session sent its first request, which is when its list is made."""

    def __init__(self) -> None:
        super().__init__()
        self.first_request_at = 0.0
        self.requests.default_factory = self._begin_session

    def _begin_session(self) -> list[Json]:
        self.first_request_at = time.perf_counter()
        return []


def measure(stores: Stores, turns: int, folder: Path) -> dict[str, Table]:
    """Send the same prompts, each in a new session, to a DSH with memory and to one without."""
    rows = [plugin_row(stores.copy(turns, folder))]
    (project := folder / "project").mkdir()
    delays: dict[str, list[float]] = {"on": [], "off": []}
    with (
        _TimedModel() as model,
        offline_dsh(model, home=folder / "off", cwd=project, rows=[]) as off,
        offline_dsh(model, home=folder / "on", cwd=project, rows=rows) as on,
    ):
        for number, prompt in enumerate(synthetic.queries(_WARM_UP + _TURNS)):
            if number == _WARM_UP:
                time.sleep(_SETTLE_SECONDS)  # The model loads in the background.
            for name, dsh in (("on", on), ("off", off)):
                start, session = time.perf_counter(), f"{name}-{number}"
                dsh.run(prompt, session_id=session)
                delays[name].append(model.first_request_at - start)
        worker = _worker()
        recalled = [
            "".join(text for text in model.received(f"on-{number}") if text.startswith("<memory-"))
            for number in range(_WARM_UP, _WARM_UP + _TURNS)
        ]
    with_memory, without = (
        {**percentiles(seconds[_WARM_UP:]), "first turn ms": 1000 * seconds[0]}
        for seconds in delays.values()
    )
    delay = {
        "memory on": with_memory | share_related(recalled),
        "memory off": without,
        "on less off": {column: with_memory[column] - without[column] for column in without},
    }
    return {"first step": delay, "worker": {ours(turns): worker}}


def _worker() -> dict[str, float]:
    children = psutil.Process().children(recursive=True)
    worker = [child for child in children if "dsh_honcho_bundle.dsh" in child.cmdline()][-1]
    time.sleep(_SETTLE_SECONDS)
    before = sum(worker.cpu_times()[:2])
    time.sleep(_IDLE_SECONDS)
    figures = {
        "idle CPU %": 100 * (sum(worker.cpu_times()[:2]) - before) / _IDLE_SECONDS,
        "idle RSS MiB": worker.memory_info().rss / 2**20,
    }
    if psutil.LINUX:  # psutil does not report the peak.
        status = Path(f"/proc/{worker.pid}/status").read_text(encoding="utf-8")
        figures["peak RSS MiB"] = int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024
    return figures
