"""Each page and action of the viewer, over HTTP."""

import os
import re
import string
import subprocess
import sys
import time
from pathlib import Path

import pytest

from dsh_honcho import Query
from dsh_honcho_bundle import load_config, open_memory, ui
from dsh_honcho_bundle.ui import language
from dsh_honcho_bundle.ui.markup import markdown, one_line
from dsh_honcho_sdk.admin import Admin
from dsh_honcho_sdk.testing import Fault, StandInHoncho
from support.viewer import Page, running, signed_in, write_config


def page_with(client, address, text):
    """Reload a page until it has `text`."""
    while text not in (page := Page(client.get(address))).text:
        time.sleep(0.05)
    return page


async def stored(config, project):
    async with open_memory(config, background=False) as memory:
        scope = memory.session("test", project=project).caller.scope
        admin = Admin(memory.provider)
        return [each.text for each in await admin.list(scope)], await admin.rules(scope)


def test_the_languages_agree_and_have_every_text_that_a_template_names():
    def placeholders(code):
        texts = language.load(code).texts
        assert all(key.removesuffix("_one") in texts for key in texts)
        return {
            key: {name for _, name, _, _ in string.Formatter().parse(text) if name}
            for key, text in texts.items()
            if not key.endswith("_one")
        }

    english = placeholders("en")
    assert all(placeholders(code) == english for code in language.LANGUAGES)
    files = Path(ui.__file__).parent.glob("templates/*.html")
    source = "".join(file.read_text(encoding="utf-8") for file in files)
    assert set(re.findall(r"'([a-z]+\.[a-z_]*[a-z])'", source)) - english.keys() == set()


@pytest.mark.parametrize(
    ("header", "title"),
    [
        ("zh-CN,zh;q=0.9,en;q=0.8", "会话"),
        ("de, en;q=0.4, ZH-Hant-TW;q=0.5", "会话"),
        ("en-GB,zh", "Sessions"),
        ("zh;q=0, ;;,q=x", "Sessions"),
    ],
)
def test_the_browser_chooses_the_language(client, header, title):
    shown = client.get("/projects/long", headers={"Accept-Language": header})
    assert f"<h1>{title}</h1>" in shown.text


def test_no_command_but_the_demo_loads_the_viewer():
    code = (
        "import sys; from dsh_honcho_launcher.cli import COMMANDS, load_command\n"
        "for name in COMMANDS.keys() - {'ui', 'demo'}: load_command(name)\n"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "dsh_honcho_bundle.cli.doctor" in loaded
    assert not {"dsh_honcho_bundle.ui", "jinja2", "starlette", "uvicorn"} & set(loaded)


def test_markdown_and_code_are_rendered():
    html = markdown("# Title\n**bold**\nnext\n```1:2:src/app.py\nreturn 1\n```")
    parts = ["<h3>Title</h3>", "<strong>bold</strong><br>", '<span class="k">return</span>']
    assert all(part in html for part in parts)
    assert one_line("## Done\n**Fast**: f(**a, **b), 2**3**4") == "Done Fast: f(**a, **b), 2**3**4"


def test_a_session_is_paged_in_order_and_a_search_hit_leads_to_its_turn(client):
    address = "/projects/long/session?id=monday&page="
    pages = [Page(client.get(address + number)).text for number in ("x", "2", "99")]
    assert re.findall(r"Heron question (\d+)", "".join(p.partition("Turn")[2] for p in pages)) == [
        *map(str, range(23))
    ]
    found = client.get("/projects/long/search?q=answers+17&kind=assistant")
    assert "Heron <mark>answer</mark> <mark>17</mark>." in found.text
    turn = client.get(Page(found).links("/turn?")[0])
    assert (turn.url.params["page"], turn.url.fragment) == ("2", "turn-18")


@pytest.mark.parametrize("page", ["", "/session?id=monday", "/search"])
def test_an_imported_memory_shows_its_origin(client, page):
    assert "From specstory" in Page(client.get(f"/projects/imported{page}")).text


@pytest.mark.parametrize("typed", ["Tuesd", "heron depl"])
def test_a_half_typed_word_is_completed(client, typed):
    page = client.get("/projects/long/search", params={"q": typed}).text
    first = page.partition('<li class="row">')[2].partition("</li>")[0]
    assert "<mark>Tuesdays</mark>" in first or "<mark>deploys</mark>" in first


@pytest.mark.parametrize("words", ["", "heron"])
def test_search_is_paged_and_filtered(client, words):
    def ids(**query):
        return Page(client.get("/projects/long/search", params={"q": words, **query})).values("id")

    assert len({id_ for page in (1, 2, 3) for id_ in ids(page=page)}) == 47
    assert len(note := ids(kind="note")) == 1
    assert ids(since="2026-04-01", until="2026-04-01") == note
    assert ids(until="2026-03-01") == []
    assert "not a date" in Page(client.get("/projects/long/search?since=soon"), 400).text


async def test_a_rule_is_added_edited_shared_and_removed(tmp_path):
    config = write_config(tmp_path)
    async with open_memory(config, background=False) as memory:
        said = "Always run the linter before you commit."
        await memory.session("monday", project="a").capture(user=said, assistant="Understood.")

    async def rules(project="a"):
        return {rule.text: rule.everywhere for rule in (await stored(config, project))[1]}

    with (
        running("--config", config, "ui", "--no-open", folder=tmp_path) as url,
        signed_in(url) as client,
    ):

        def edit(status=200, **form):
            (address,) = Page(client.get("/projects/a/rules")).links("/rule?")
            return Page(client.post(address, data=form), status)

        edit(text=said, everywhere="on")
        assert await rules("b") == {said: True}
        (source,) = Page(client.get("/projects/a/rules")).links("/turn?")
        assert "Understood." in client.get(source).text

        refused = edit(400, text="word " * 200)
        assert all(text in refused.text for text in ("too long", "word " * 199))
        assert await rules() == {said: True}

        edit(text=(reworded := "Always run the linter and mypy before you commit."))
        assert (await rules(), await rules("b")) == ({reworded: False}, {})

        (address,) = Page(client.get("/projects/a/rules")).links("/rule?")
        removed = Page(client.post(address.replace("?", "/remove?")))
        assert all(text in removed.text for text in ("No rules yet", reworded, "Add it again"))
        assert reworded not in client.get("/projects/a/rules").text
        added = client.post("/projects/a/rules", data={"text": "用 uv。", "everywhere": "on"})
        assert [each.status_code for each in added.history] == [303]
        assert await rules("b") == {"用 uv。": True}


def test_a_removal_is_labelled_and_forgetting_it_restores_the_rule(client):
    rule, project = "Never squash commits.", "/projects/restored"
    (address,) = Page(client.post(f"{project}/rules", data={"text": rule})).links("/rule?")
    assert "No rules yet" in client.post(address.replace("?", "/remove?")).text
    found = Page(client.get(f"{project}/search?kind=correction"))
    assert "Rule removed" in found.text
    (address,) = Page(client.get(*found.links("/memory?"))).links("/forget?")
    client.post(address, data={"fingerprint": Page(client.get(address)).values("fingerprint")})
    assert rule in client.get(f"{project}/rules").text


@pytest.mark.parametrize("address", ["/", "/projects/long", "/projects/long/search"])
def test_a_page_past_the_end_does_not_say_that_nothing_is_stored(client, address):
    page = Page(client.get(address, params={"page": 9}))
    assert "The list ends before this page" in page.text
    assert "The list ends" not in client.get(*page.links("page=1")).text


async def test_a_correction_is_redacted_and_reaches_the_model(client, config):
    (address,) = Page(client.get("/projects/wrong/search?kind=assistant")).links("/memory?")
    assert "no text" in Page(client.post(address, data={"text": " "}), 400).text
    secret = "hunter" + "2abc"
    typed = f"Staging listens on port 6000.\r\npassword={secret}"
    page = Page(client.post(address, data={"text": typed}))
    assert all(text in page.text for text in ("was taken out", "Corrected:", "port 6000"))
    async with open_memory(config, background=False) as memory:
        scope = memory.session("test", project="wrong").caller.scope
        found = await memory.memory.search(scope, Query("staging listens"))
    assert "Staging listens on port 6000.\npassword=[REDACTED]" in [hit.text for hit in found.hits]


async def test_forgetting_erases_exactly_what_was_previewed(client, config):
    address = "/projects/forget/forget?session=monday"
    first = Page(client.get(address))
    assert all(text in first.text for text in ("Forget 2 memories?", "These rules end"))
    by_id = client.get(first.links("/memory?")[0].replace("/memory?", "/forget?"))
    assert "These rules end" in by_id.text
    assert "As I said" not in first.text  # The search for repeats does not delay the preview.
    preview = Page(client.get(*first.links("repeats=")))
    assert all(text in preview.text for text in ("Forget 2 memories?", "As I said"))
    async with open_memory(config, background=False) as memory:
        await memory.session("monday", project="forget").capture(user="More?", assistant="No.")
    stale = client.post(address, data={"fingerprint": preview.values("fingerprint")})
    assert all(text in stale.text for text in ("Nothing was forgotten", "Forget 4 memories?"))
    assert len((await stored(config, "forget"))[0]) == 8

    address += f"&id={preview.values('id')[0]}"  # The memory that repeats the text.
    confirmation = {"fingerprint": Page(client.get(address)).values("fingerprint")}
    assert "<h1>Forgotten</h1>" in client.post(address, data=confirmation).text
    assert set((await stored(config, "forget"))[0]) == {"Lunch is at noon.", "Enjoy it."}
    assert "already gone" in client.get(address).text
    assert "No other memory" in client.get("/projects/forget/forget?session=friday&repeats=1").text


async def test_trying_a_prompt_shows_the_exact_block_and_records_nothing(client, config):
    prompt, before = "When does the heron deploy?", await stored(config, "long")
    pages = [Page(client.get("/projects/long/try", params={"prompt": prompt})) for _ in range(2)]
    async with open_memory(config, background=False) as memory:
        session = memory.session("new", project="long")
        block = await session.recall(prompt, log=False)
        logged = await memory.provider.recalls.tokens_by_day(session.caller.scope, 2)
    assert "Tuesdays" in block
    assert all(block in page.text and " of 1,800 tokens" in page.text for page in pages)
    assert (await stored(config, "long"), sum(logged.values())) == (before, 0)
    assert "shares these words with your prompt: heron" in pages[0].text
    chinese = client.get("/projects/long/try?prompt=thanks", headers={"accept-language": "zh"})
    assert "提示词是闲聊或例行指令" in chinese.text


def test_a_project_is_renamed_and_linked(client, config, tmp_path):
    settings = "/projects/linked/settings"
    assert (
        "Another project" in Page(client.post(f"{settings}/name", data={"name": "long"}), 400).text
    )
    client.post(f"{settings}/name", data={"name": "账单"})
    assert "账单" in client.get("/").text
    for folder in ("", "relative", "/\0", str(tmp_path / "missing")):
        assert client.post(f"{settings}/folders", data={"folder": folder}).status_code == 400
    linked = Page(client.post(f"{settings}/folders", data={"folder": str(tmp_path)}))
    assert str(tmp_path.resolve()) in linked.text
    assert load_config(config).projects == {tmp_path.resolve(): "linked"}


def test_the_demo_shows_recalls_digests_artifacts_and_health_and_leaves_nothing(tmp_path):
    folders = dict.fromkeys(("TMPDIR", "TEMP", "XDG_DATA_HOME", "XDG_CONFIG_HOME"), str(tmp_path))
    with (
        running("demo", "--ui", "--no-open", folder=tmp_path, **folders) as url,
        signed_in(url) as client,
    ):
        session = Page(client.get("/projects/billing/session?id=refunds")).text
        shown = ("Written by a model", "Memory added", "Never deploy on a Friday.", "event_id")
        assert all(text in session for text in shown)
        digested = client.get("/projects/billing/session?id=invoice-schema").text
        assert "<q>Always store money as integer cents, never as floats.</q>" in digested

        assert "no damage" in client.post("/projects/billing/artifacts").text
        (file,) = tmp_path.rglob("art_*")
        file.chmod(0o600)
        file.write_bytes(file.read_bytes().upper())
        assert ">Damaged</span>" in client.post("/projects/billing/artifacts").text

        health = page_with(client, "/projects/billing/health", "Check again")
        assert all(text in health.text for text in ("has no damage", "Turns kept in 30 days13"))
    assert not any(tmp_path.iterdir()) or os.name == "nt"  # There, it is ended without a signal.


def test_changes_reach_honcho_and_searches_do_not(tmp_path):
    with StandInHoncho(workspaces=["team"]) as honcho:
        settings = f"baseURL = '{honcho.url}'\nworkspaceId = 'team'\nuserPeerId = 'me'\n"
        config = write_config(tmp_path, f"{settings}apiKeyEnv = ''")
        with (
            running("--config", config, "ui", "--no-open", folder=tmp_path) as url,
            signed_in(url) as client,
        ):
            assert "Nothing is remembered yet" in client.get("/").text
            honcho.fault = lambda request: Fault.status(422) if b"tabs" in request.raw else None
            client.post("/projects/a/rules", data={"text": "Never use tabs."})
            page_with(client, "/", "1 set aside")
            assert "honcho_rejected" in Page(client.get("/projects/a/health")).text
            honcho.fault = None
            assert "queued again" in client.post("/projects/a/health/retry").text
            page_with(client, "/", "Nothing waits for Honcho")
            assert [each["content"] for each in honcho.messages("team")] == ["Never use tabs."]
            (id_,) = Page(client.get("/projects/a/search?q=tabs")).values("id")
            assert not [each for each in honcho.requests if each.path.endswith("/search")]

            address = f"/projects/a/forget?id={id_}"
            confirmation = {"fingerprint": Page(client.get(address)).values("fingerprint")}
            assert "forget --remote --project a" in client.post(address, data=confirmation).text


def test_health_opens_on_a_damaged_store_and_without_the_key(tmp_path):
    with StandInHoncho() as honcho:
        settings = f"baseURL = '{honcho.url}'\nworkspaceId = 'team'\nuserPeerId = 'me'"
    config = write_config(tmp_path, settings)
    (tmp_path / "state").mkdir(0o700)
    (tmp_path / "state" / "memory.sqlite3").write_bytes(b"not a database" * 1000)
    with (
        running("--config", config, "ui", "--no-open", folder=tmp_path) as url,
        signed_in(url) as client,
    ):
        assert f"{client.base_url}health" in Page(client.get("/"), 500).links()
        checks = page_with(client, "/health", "need your attention").text
        assert all(text in checks for text in ("doctor --repair", "HONCHO_API_KEY"))
