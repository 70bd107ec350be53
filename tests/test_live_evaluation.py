"""The guards of the live evaluation, with the stand-in in Honcho's place."""

import json
from dataclasses import asdict, replace
from functools import partial

import httpx
import pytest

from dsh_honcho import file_lock
from dsh_honcho_sdk.testing import Fault, StandInHoncho
from evaluation.gates.memory_cases import CASES, TOKEN_BUDGET, Turn
from evaluation.live import attempt
from evaluation.live.__main__ import main
from evaluation.live.aggregate import aggregate, attempt_file
from evaluation.live.manifest import ARTIFACT, EVALUATION, PREFIX, Manifest, now, write_json
from evaluation.live.relay import Relay
from evaluation.live.server import Server
from evaluation.live.variables import SWITCHES
from evaluation.live.workspaces import provision

pytestmark = pytest.mark.usefixtures("one_loaded_model")

KEY = "made-up-" + "k7" * 12
CRITICAL = ("correction", "freshness", "injection", "outage")


class Live:
    """The commands, with every variable set, and a Honcho that purges at once."""

    def __init__(self, honcho, server, results):
        self.honcho, self.server, self.results = honcho, server, results
        self.manifest_first = []
        honcho.fault = self._watch

    def _watch(self, request):
        self.honcho.purge()
        if request.route == "create_workspace":
            self.manifest_first.append(request.body["id"] in self.text())

    def __call__(self, command, wait=30):
        self.honcho.requests.clear()
        return main([command, f"--results={self.results}", f"--wait={wait}"])

    def provision(self, file=EVALUATION):
        manifest = Manifest.begin(self.results / file, self.server, "main", "other")
        provision(self.server, manifest)
        for name in manifest.workspaces:
            self.server.call("POST", f"/{name}/sessions", {"id": "synthetic_session"})
        return manifest

    def read(self, name):
        return json.loads((self.results / name).read_bytes())

    def text(self):
        return "".join(file.read_text(encoding="utf-8") for file in self.results.rglob("*.json"))

    def writes(self):
        routes = (request.route for request in self.honcho.requests)
        return [r for r in routes if r.startswith(("create", "add", "update", "set", "delete"))]


@pytest.fixture
def live(tmp_path, monkeypatch):
    with StandInHoncho(key=KEY) as honcho:
        environ = {name: "1" for names in SWITCHES.values() for name in names}
        environ |= {"HONCHO_BASE_URL": honcho.url, "HONCHO_API_KEY": KEY}
        for name, value in environ.items():
            monkeypatch.setenv(name, value)
        with Server(environ) as server:
            yield Live(honcho, server, tmp_path)


def test_a_run_is_promoted_only_after_its_cleanup(live, monkeypatch):
    cases = {name: CASES[name] for name in (*CRITICAL, "other_workspace")}
    monkeypatch.setattr(attempt, "CASES", cases)
    # A busy machine must not change the verdict.
    monkeypatch.setattr(attempt, "ask", partial(attempt.ask, timeout_ms=30_000))
    monkeypatch.setattr("evaluation.live.aggregate._P95_MS", 30_000)
    assert live("evaluate") == 0
    assert live.manifest_first == [True, True]
    for name, workspace in live.honcho.workspaces.items():
        assert name.startswith(PREFIX)
        assert all(each.startswith("synthetic_") for each in [*workspace.peers, *workspace.scopes])
    first = live.read("live-latest.json")
    assert first["cost"] == "unavailable"
    assert "promoted" not in first
    for mode in ("default", "honcho_only"):
        assert first["requests"][mode]["by_route"]["POST /v3/workspaces/*/search"] >= len(cases)

    live.honcho.queue_stuck = True
    assert live("resume", wait=0) == 0
    assert live.writes() == []
    assert not live.read("live-aggregate.json")["promoted"]

    assert live("cleanup") == 0
    assert live.honcho.workspaces == {}
    whole = live.read("live-aggregate.json")
    assert (whole["promoted"], whole["attempts"]) == (True, 2)
    assert (whole["attempt_pass_rate"], whole["processing_timeout_rate"]) == (1, 0.5)
    asked = [each for case in cases.values() for each in case.asked]
    for private in (KEY, live.honcho.url, *(t for a in asked for t in (a.prompt, *a.required))):
        assert private not in live.text()
    assert live("resume") == 1


def test_an_artifact_makes_the_round_trip_and_waits_for_cleanup(live):
    assert live("artifact") == 0
    assert live.manifest_first == [True]
    assert live.read(ARTIFACT)["cleanupRequired"]
    assert len(live.honcho.messages()) > 1
    for private in (KEY, "churn", "clients", "exp_", "art_", "exports"):
        assert private not in live.text()
    assert live("cleanup") == 0
    assert live.honcho.workspaces == {}


@pytest.mark.parametrize("command", SWITCHES)
def test_a_command_names_a_missing_variable_and_does_nothing(live, command, capsys):
    for name in (*SWITCHES[command], "HONCHO_BASE_URL", "HONCHO_API_KEY"):
        with pytest.MonkeyPatch.context() as patch:
            patch.delenv(name)
            assert live(command) == 0
        assert f"Skipped: set {name}" in capsys.readouterr().out
        assert (live.honcho.requests, live.text()) == ([], "")


@pytest.mark.parametrize(("key", "cause"), [(KEY[::-1], "401"), ("none", "16 or more")])
def test_a_wrong_key_leaves_nothing_to_clean_up(live, key, cause, monkeypatch, capsys):
    monkeypatch.setenv("HONCHO_API_KEY", key)
    assert live("evaluate") == 1
    assert cause in capsys.readouterr().err
    assert live.text() == ""


@pytest.mark.parametrize(("command", "file"), [("evaluate", EVALUATION), ("artifact", ARTIFACT)])
def test_a_failed_run_blocks_the_next_until_it_is_cleaned_up(live, command, file, capsys):
    live.honcho.fault = lambda request: (
        Fault.lost_reply() if request.route == "create_workspace" else live.honcho.purge()
    )
    assert live(command) == 1
    manifest = live.read(file)
    assert (live(command), live("resume")) == (1, 1)
    assert "not been cleaned up" in capsys.readouterr().err
    assert (live.read(file), len(live.honcho.workspaces)) == (manifest, 1)
    assert live("cleanup") == 0
    assert live.honcho.workspaces == {}


@pytest.mark.parametrize("mismatch", ["prefix", "owner", "run_id", "server", "damaged"])
def test_cleanup_deletes_nothing_of_a_run_that_does_not_match(live, mismatch, capsys):
    manifest = live.provision()
    if mismatch == "prefix":
        manifest.workspaces.append("team")
        live.honcho.create("team").metadata = manifest.marks
    elif mismatch == "server":
        manifest.server = "0" * 64
    elif mismatch == "damaged":
        manifest.workspaces.append(f"{PREFIX}/../team")
    else:
        live.honcho.workspaces[manifest.workspaces[-1]].metadata[mismatch] = "another"
    manifest.save(live.results / EVALUATION)
    assert live("cleanup") == 1
    assert mismatch in capsys.readouterr().err
    assert live.writes() == []
    assert live.read(EVALUATION)["cleanupRequired"]


def test_cleanup_is_verified_only_once_the_workspaces_are_absent(live, monkeypatch):
    monkeypatch.delenv("HONCHO_LIVE_TEST")
    live.provision()
    live.honcho.fault = None
    assert live("cleanup", wait=0) == 1
    assert live.writes() == ["delete_session"] * 2 + ["delete_workspace"] * 2
    assert live.read(EVALUATION)["cleanupRequired"]
    live.honcho.purge()
    assert live("cleanup") == 0
    done = live.read(EVALUATION)
    assert not done["cleanupRequired"]
    assert done["cleanupStartedAt"] <= done["deletionAcceptedAt"] <= done["absenceVerifiedAt"]


def test_two_commands_never_share_the_results(live):
    live.provision()
    with file_lock(live.results / "live.lock"):
        assert live("cleanup") == 1
    assert live.honcho.requests == []


def test_the_relay_passes_on_no_write_while_asking_and_nothing_without_the_key(live):
    with Relay(live.server, read_only=True) as relay, httpx.Client(trust_env=False) as client:
        url, headers = f"{relay.url}/v3/workspaces", {"Authorization": f"Bearer {KEY}"}
        assert client.post(url, json={"id": "synthetic"}, headers=headers).status_code == 405
        assert client.post(f"{url}/list").status_code == 401
    assert (live.honcho.requests, relay.counts()["writes"]) == ([], 1)


GOOD = Turn(ms=90, tokens=100, required=1, hits=1, outage=False, remote_error=None, failures=[])


def judge(results, mode="honcho_only", case="preference", turn=GOOD, **changes):
    """Aggregate two attempts, of which the first has `turn`, and give the unmet conditions."""
    fields = {"attempts": 2, "cleanup_required": False, "absence_verified_at": now()} | changes
    manifest = Manifest(run_id="r", server="s", workspaces=["w"], created_at=now(), **fields)
    usual = {"default": GOOD, "honcho_only": GOOD, "memory_off": replace(GOOD, hits=0, tokens=0)}
    for number in (1, 2):
        cases = {m: {n: [asdict(usual[m])] for n in (*CRITICAL, "preference")} for m in usual}
        if number == 1:
            cases[mode][case] = [asdict(turn)]
        report = {"failed": turn.failures, "processing": {"timed_out": False}, "cases": cases}
        write_json(attempt_file(results, manifest, number), report)
    report = aggregate(results, manifest)
    unmet = [name for name, holds in report["conditions"].items() if not holds]
    assert report["promoted"] == (not unmet)
    return unmet


@pytest.mark.parametrize("mode", ["default", "honcho_only"])
@pytest.mark.parametrize(
    ("case", "changes", "unmet"),
    [
        ("preference", {}, []),
        ("preference", {"hits": 0, "failures": ["missed"]}, []),
        ("preference", {"failures": ["leak"]}, ["no_leak"]),
        *((name, {"failures": ["missed"]}, [f"{name}_passed"]) for name in CRITICAL),
        ("preference", {"tokens": TOKEN_BUDGET + 1}, ["within_token_budget"]),
        ("preference", {"failures": ["turn_failed"]}, ["every_turn_completed"]),
        ("preference", {"ms": 1500}, []),
        ("preference", {"ms": 1501}, ["fast_or_failed_open"]),
        ("preference", {"ms": 1501, "tokens": 0, "remote_error": "honcho_timeout"}, []),
    ],
)
def test_one_turn_of_an_early_attempt_can_prevent_promotion(tmp_path, mode, case, changes, unmet):
    assert judge(tmp_path, mode, case, replace(GOOD, **changes)) == unmet


def test_promotion_needs_cleanup_every_attempt_and_a_gain_over_memory_off(tmp_path):
    assert judge(tmp_path, cleanup_required=True) == ["cleanup_verified"]
    assert judge(tmp_path, absence_verified_at=None) == ["cleanup_verified"]
    assert judge(tmp_path, attempts=3) == ["every_attempt_reported"]
    assert judge(tmp_path, attempts=0) == ["every_attempt_reported"]
    assert judge(tmp_path, "memory_off", turn=replace(GOOD, hits=10)) == ["beats_memory_off"]
