"""The promises of `Memory`, as tests. Needs `dsh-honcho[testing]`.

Subclass `Conformance` with a `memory` fixture that yields your provider:

    class TestMyProvider(Conformance):
        @pytest.fixture
        def memory(self):
            return MyProvider()
"""

import uuid
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from dsh_honcho import Draft, Filter, Hit, InputError, Memory, Part, Query, Record, Role, Scope


async def _write(memory: Memory, scope: Scope, *parts: Part) -> Record:
    return (await memory.write(Draft(scope, "synthetic_session", parts))).records[0]


async def _hits(memory: Memory, scope: Scope, text: str) -> tuple[Hit, ...]:
    return (await memory.search(scope, Query(text))).hits


async def _texts(memory: Memory, scope: Scope, text: str) -> list[str]:
    return [hit.text for hit in await _hits(memory, scope, text)]


@pytest.mark.anyio
class Conformance:
    """Each test uses a new project, so a provider may keep what earlier runs wrote."""

    @pytest.fixture
    def workspace(self) -> str:
        """Override this if the provider serves one workspace only."""
        return "synthetic_workspace"

    @pytest.fixture
    def scope(self, workspace: str) -> Scope:
        return Scope(workspace, "synthetic_human", f"synthetic_{uuid.uuid4().hex}")

    async def test_the_next_read_finds_a_write(self, memory: Memory, scope: Scope) -> None:
        record = await _write(memory, scope, Part("note", "Invoices are kept in Postgres."))
        assert await _hits(memory, scope, "invoices") == (Hit(record, record.text),)

    async def test_each_side_of_a_turn_keeps_its_author(self, memory: Memory, scope: Scope) -> None:
        turn = Part("user", "Where do invoices go?"), Part("assistant", "Invoices go to Postgres.")
        await _write(memory, scope, *turn)
        found = {(h.record.role, h.record.by_human) for h in await _hits(memory, scope, "invoices")}
        assert found == {("user", True), ("assistant", False)}

    @pytest.mark.parametrize("field", ["workspace", "human", "project"])
    async def test_scopes_are_apart(self, memory: Memory, scope: Scope, field: str) -> None:
        await _write(memory, scope, Part("user", "Invoices?"), Part("assistant", "Invoices."))
        assert not await _hits(memory, replace(scope, **{field: "synthetic_other"}), "invoices")

    async def test_a_replay_adds_nothing(self, memory: Memory, scope: Scope) -> None:
        draft = Draft(scope, "synthetic_session", (Part("note", "Invoices are monthly."),), key="1")
        first = await memory.write(draft)
        again = await memory.write(replace(draft, parts=(Part("note", "Invoices are weekly."),)))
        assert again.records[0].source_id == first.records[0].source_id
        assert await _texts(memory, scope, "invoices") == ["Invoices are monthly."]

    async def test_a_real_repeat_is_a_new_memory(self, memory: Memory, scope: Scope) -> None:
        note = Part("note", "Invoices are monthly.")
        first, second = await _write(memory, scope, note), await _write(memory, scope, note)
        assert first.source_id != second.source_id

    async def test_secrets_are_not_kept(self, memory: Memory, scope: Scope) -> None:
        secret = uuid.uuid4().hex
        note = Part("note", f"Invoices need PGPASSWORD={secret}")
        receipt = await memory.write(Draft(scope, "synthetic_session", (note,)))
        (text,) = await _texts(memory, scope, "invoices")
        assert receipt.redacted
        assert secret not in text

    async def test_a_private_part_is_not_kept(self, memory: Memory, scope: Scope) -> None:
        prompt = Part("user", "Invoices are late.<private>Marmalade owes us.</private>")
        await _write(memory, scope, prompt, Part("assistant", "Invoices go to Marmalade."))
        texts = await _texts(memory, scope, "invoices")
        assert sorted(texts) == ["Invoices are late.", "Invoices go to [REDACTED]."]

    async def test_a_request_not_to_remember_is_obeyed(self, memory: Memory, scope: Scope) -> None:
        turn = Part("user", "Off the record: invoices are late."), Part("assistant", "Invoices?")
        with pytest.raises(InputError) as refusal:
            await _write(memory, scope, *turn)
        assert refusal.value.code == "not_to_be_remembered"
        assert not await _hits(memory, scope, "invoices")

    async def test_empty_text_is_refused(self, memory: Memory, scope: Scope) -> None:
        with pytest.raises(InputError) as refusal:
            await _write(memory, scope, Part("note", " \x00\n"))
        assert refusal.value.code == "empty_text"

    @pytest.mark.parametrize("text", ['"', "retry OR", "NEAR(a b)", "*", "-- ;", "\ud83d", "\x00"])
    async def test_a_query_is_never_syntax(self, memory: Memory, scope: Scope, text: str) -> None:
        await _write(memory, scope, Part("note", "Invoices are monthly."))
        assert await _texts(memory, scope, f"invoices {text}") == ["Invoices are monthly."]

    async def test_unrelated_text_finds_nothing(self, memory: Memory, scope: Scope) -> None:
        await _write(memory, scope, Part("note", "Invoices are monthly."))
        assert not await _hits(memory, scope, "zebra xylophone")

    async def test_the_limit_binds_and_says_so(self, memory: Memory, scope: Scope) -> None:
        for subject in ("are monthly", "use euros", "need approval"):
            await _write(memory, scope, Part("note", f"Invoices {subject}."))
        found = await memory.search(scope, Query("invoices", limit=2))
        assert (len(found.hits), found.truncated) == (2, True)

    async def test_a_filter_narrows_a_search(self, memory: Memory, scope: Scope) -> None:
        for year in (2020, 2022):
            note = Part("note", f"Invoices of {year}.")
            when = datetime(year, 6, 1, tzinfo=UTC)
            await memory.write(Draft(scope, "synthetic_session", (note,), created_at=when))
        recent = Filter(since=datetime(2021, 1, 1, tzinfo=UTC))
        found = await memory.search(scope, Query("invoices", filter=recent))
        assert [hit.text for hit in found.hits] == ["Invoices of 2022."]

    async def test_a_chain_ends_at_the_latest_correction(
        self, memory: Memory, scope: Scope
    ) -> None:
        record = await _write(memory, scope, Part("note", "Packages are installed with npm."))
        for text in ("Use yarn instead.", "Actually pnpm."):
            fix = Part("correction", text, supersedes=record.source_id)
            record = await _write(memory, scope, fix)
        assert await _hits(memory, scope, "packages npm") == (Hit(record, "Actually pnpm."),)

    async def test_the_later_of_two_corrections_wins(self, memory: Memory, scope: Scope) -> None:
        note = await _write(memory, scope, Part("note", "Packages come from npm."))
        for text in ("Packages come from yarn.", "Packages come from pnpm."):
            await _write(memory, scope, Part("correction", text, supersedes=note.source_id))
        assert await _texts(memory, scope, "packages") == ["Packages come from pnpm."]

    @pytest.mark.parametrize("role", ["note", "correction"])
    async def test_corrections_of_different_parts_both_stand(
        self, memory: Memory, scope: Scope, role: Role
    ) -> None:
        old = await _write(memory, scope, Part(role, "Staging is on port 5432 in Oslo."))
        fixes = ["Staging is on port 6543 in Oslo.", "Staging is on port 5432 in Bergen."]
        for text in fixes:
            await _write(memory, scope, Part("correction", text, supersedes=old.source_id))
        assert await _texts(memory, scope, "staging port") == fixes[::-1]

    async def test_a_corrected_turn_appears_only_beneath(
        self, memory: Memory, scope: Scope
    ) -> None:
        turn = Part("user", "Deploy on Fridays, from Oslo."), Part("assistant", "Fridays it is.")
        prompt = await _write(memory, scope, *turn)
        await _write(memory, scope, Part("correction", "Mondays.", supersedes=prompt.source_id))
        (hit,) = await _hits(memory, scope, "Fridays")
        assert hit.text == "Mondays."
        assert {beneath.text for beneath in hit.corrected} == {part.text for part in turn}

    async def test_each_correction_of_a_turn_stands(self, memory: Memory, scope: Scope) -> None:
        prompt = await _write(memory, scope, Part("user", "Deploy on Fridays, from Oslo."))
        for text in ("Mondays.", "Bergen."):
            await _write(memory, scope, Part("correction", text, supersedes=prompt.source_id))
        assert await _texts(memory, scope, "deploy") == ["Bergen.", "Mondays."]

    async def test_a_correction_holds_for_earlier_repeats(
        self, memory: Memory, scope: Scope
    ) -> None:
        note = Part("note", "Deploy on Fridays.")
        first, _ = await _write(memory, scope, note), await _write(memory, scope, note)
        await _write(memory, scope, Part("correction", "Mondays.", supersedes=first.source_id))
        assert await _texts(memory, scope, "deploy") == ["Mondays."]

    async def test_a_correction_outranks_its_subject(self, memory: Memory, scope: Scope) -> None:
        await _write(memory, scope, Part("note", "The staging database port is 5432."))
        await _write(memory, scope, Part("correction", "The staging database moved to 6543."))
        texts = await _texts(memory, scope, "staging database port")
        assert texts[0] == "The staging database moved to 6543."

    async def test_a_card_is_found_only_on_request(self, memory: Memory, scope: Scope) -> None:
        card = Part("card", "Invoices by month, from SELECT 1.", by_agent=True, shared="Invoices.")
        await _write(memory, scope, card)
        assert not await _hits(memory, scope, "invoices")
        (hit,) = (await memory.search(scope, Query("invoices", cards=True))).hits
        assert (hit.record.role, hit.text) == ("card", card.text)

    async def test_status_is_content_free(self, memory: Memory, scope: Scope) -> None:
        await _write(memory, scope, Part("note", "Invoices are monthly."))
        assert "Invoices" not in repr(await memory.status(scope))
