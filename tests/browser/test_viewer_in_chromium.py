"""The viewer's main jobs in a real browser. `uv run nox -s browser` runs these."""

import re
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect, sync_playwright

from support.viewer import ODD_SESSIONS, create_store, exchange, origin_of, running

FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-first-run",
    "--no-proxy-server",
]
PATIENCE_MS = 60_000


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
    assert program, "Install Chromium, and put it on PATH."
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with running("demo", "--ui", "--no-open", folder=tmp_path_factory.mktemp("demo")) as url:
        yield url


@pytest.fixture
def new_page(browser):
    """Open a page in a new profile. An error or a breach of the policy fails the test."""
    pages, problems = [], []

    def open_page(**options):
        pages.append(page := browser.new_page(**{"locale": "en-US", **options}))
        page.set_default_timeout(PATIENCE_MS)
        page.on("console", lambda message: message.type == "error" and problems.append(message))
        page.on("pageerror", lambda error: problems.append(error))
        return page

    yield open_page
    for page in pages:
        page.close()
    assert problems == []


def follow(page, *names):
    for name in names:
        page.get_by_role("link", name=name, exact=True).first.click()


@pytest.mark.parametrize("start", ["address bar", "link in a file", "redirect file"])
def test_the_first_visit_works_and_the_token_goes_no_further(new_page, url, tmp_path, start):
    page, requests, file = new_page(), [], tmp_path / "start.html"
    page.on("request", lambda request: requests.append(request))
    redirect = f'<meta http-equiv="refresh" content="0; url={url}">'
    file.write_text(redirect if start == "redirect file" else f'<a href="{url}">Open</a>')
    page.goto(url if start == "address bar" else file.as_uri(), wait_until="commit")
    if start == "link in a file":
        follow(page, "Open")
    expect(page.get_by_role("heading", name="billing")).to_be_visible()
    assert re.fullmatch(f"{origin_of(url)}/[0-9a-f]+/", page.url)
    assert page.evaluate("document.cookie + document.referrer") == ""
    assert not [each for each in requests if "token" in each.headers.get("referer", "")]
    page.reload()
    expect(page.get_by_role("heading", name="billing")).to_be_visible()


def test_another_server_on_this_machine_gets_neither_the_cookie_nor_its_path(new_page, url):
    received = []

    class Neighbour(BaseHTTPRequestHandler):
        def do_GET(self):
            received.append(str(self.headers))
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(b'<link rel="icon" href="data:,">')

    page = new_page()
    path = page.goto(url).url.removeprefix(origin_of(url))
    with ThreadingHTTPServer(("127.0.0.1", 0), Neighbour) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with page.expect_navigation():
            page.evaluate(f"location.assign('http://127.0.0.1:{server.server_port}/')")
        server.shutdown()
    assert received
    assert not [headers for headers in received if "Cookie" in headers or path in headers]
    page.go_back()
    expect(page.get_by_role("heading", name="billing")).to_be_visible()


def test_search_follows_typing_and_back_returns_to_it(new_page, url):
    page = new_page()
    page.goto(url)
    follow(page, "billing", "Search")
    expect(page.get_by_role("searchbox")).to_be_focused()
    page.wait_for_load_state()
    page.keyboard.type("redis lock")
    page.get_by_label("Kind").select_option("digest")
    page.wait_for_url("**/search?q=redis+lock&kind=digest")
    expect(page.locator("#results li").first.locator("mark")).to_have_text(["Redis", "lock"])
    follow(page, "Session webhook-retries")
    expect(page.locator("#digest")).to_contain_text("Written by a model")
    expect(page.locator("#turn-1 .recalled")).to_contain_text("Memory added")
    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("redis lock")
    expect(page.locator("#results li").first).to_contain_text("Dead end")


def test_a_selection_is_previewed_and_forgotten(new_page, url):
    page = new_page()
    page.goto(url)
    follow(page, "handbook", "Search")
    page.get_by_label("Select all on this page").check()
    page.get_by_role("button", name="Forget selected… 4").click()
    page.get_by_role("button", name="Forget 4 memories").click()
    expect(page.get_by_role("heading", name="Forgotten")).to_be_visible()
    follow(page, "Sessions")
    expect(page.get_by_text("no conversations yet")).to_be_visible()


def test_back_keeps_a_selection_and_never_moves_it_to_another_turn(new_page, tmp_path):
    rows = [each for n in range(3) for each in exchange("a", "monday", f"Why {n}?", "Because.", n)]
    config, page = create_store(tmp_path, rows), new_page()
    with running("--config", config, "ui", "--no-open", folder=tmp_path) as url:
        page.goto(f"{page.goto(url).url}projects/a/session?id=monday")
        page.get_by_label("Turn 2").check()
        page.get_by_role("button", name="Forget selected… 1").click()
        expect(page.get_by_text("No other memory")).to_be_visible()
        page.go_back()
        page.get_by_role("button", name="Forget selected… 1").click()
        expect(page.get_by_text("No other memory")).to_be_visible()
        page.get_by_role("button", name="Forget 2 memories").click()
        expect(page.get_by_role("heading", name="Forgotten")).to_be_visible()
        page.go_back()
        page.go_back()
        expect(page.get_by_label("Select all on this page")).to_be_visible()
        expect(page.locator(".turn")).to_have_count(2)
        expect(page.locator(":checked")).to_have_count(0)


def test_rules_and_corrections_work_without_script_and_reach_the_block(new_page, url):
    page = new_page(java_script_enabled=False)
    page.goto(url)
    follow(page, "billing", "Rules")
    page.get_by_label("New rule").fill("Use uv, not pip.")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_contain_text("added")
    page.reload()
    rule = page.get_by_role("listitem").filter(has_text="Use uv, not pip.")
    expect(rule).to_contain_text("Said once")
    rule.get_by_role("button", name="Use everywhere").click()
    expect(rule).to_contain_text("All projects")
    page.get_by_role("listitem").filter(has_text="Friday").get_by_text("Remove").click()
    expect(page.get_by_role("status")).to_contain_text("removed")
    expect(page.get_by_role("listitem").filter(has_text="Friday")).to_have_count(0)
    page.get_by_role("button", name="Add it again").click()
    expect(page.get_by_role("listitem").filter(has_text="Friday")).to_be_visible()

    follow(page, "Search")
    page.get_by_role("searchbox").fill("5433")
    page.keyboard.press("Enter")
    page.locator("mark").first.click()
    page.get_by_label("Correct this memory").fill("The staging database listens on port 6000.")
    page.get_by_role("button", name="Save correction").click()
    expect(page.get_by_role("status")).to_contain_text("saved")

    follow(page, "Try a prompt")
    page.get_by_label("Prompt").fill("Which port does the staging database listen on?")
    page.get_by_role("button", name="Show the block").click()
    expect(page.locator("#block")).to_contain_text("port 6000")
    expect(page.locator("#block")).to_contain_text("Use uv, not pip.")


def test_every_page_fits_a_narrow_dark_window_in_chinese(new_page, url):
    page = new_page(locale="zh-CN", color_scheme="dark", viewport={"width": 360, "height": 700})
    home = page.goto(url).url
    page.keyboard.press("Tab")
    expect(page.get_by_role("link", name="跳到正文")).to_be_focused()
    pages = ["", "/session?id=refunds", "/search", "/rules", "/try?prompt=VAT", "/artifacts"]
    for address in [*pages, "/settings", "/forget?session=refunds", "/health"]:
        page.goto(f"{home}projects/billing{address}")
        if address == "/health":
            expect(page.get_by_role("button", name="重新检查")).to_be_visible()
        expect(page.locator("body")).to_have_css("background-color", "rgb(22, 24, 26)")
        assert page.evaluate("document.documentElement.scrollWidth") == 360, address


def test_the_checks_come_in_without_taking_the_focus(new_page, url):
    page = new_page()
    page.goto(url)
    follow(page, "Health")
    with page.expect_navigation():
        page.get_by_role("button", name="Check again").click()
    (link := page.get_by_role("link", name="Projects")).focus()
    expect(page.get_by_role("button", name="Check again")).to_be_visible()
    expect(page.get_by_role("status")).not_to_contain_text("Checking")
    expect(link).to_be_focused()


def test_nothing_in_a_memory_runs_or_loads(new_page, tmp_path):
    config, page, requested = create_store(tmp_path, []), new_page(), []
    page.on("request", lambda request: requested.append(request.url))
    with running("--config", config, "ui", "--no-open", folder=tmp_path) as url:
        page.goto(url)
        follow(page, "odd")
        for number in range(len(ODD_SESSIONS)):
            page.locator("a.title").nth(number).click()
            expect(page.locator(".prose").first).to_contain_text("<script>")
            expect(page.locator("#injected, .prose :is(a, img, script)")).to_have_count(0)
            page.go_back()
        follow(page, "Search")
        page.wait_for_load_state()
        page.get_by_role("searchbox").fill("pelican")
        expect(page.locator("mark").first).to_have_text("pelican")
        expect(page.locator("#injected")).to_have_count(0)
        assert page.title() == "Search · odd · dsh-honcho"
    assert all(each.startswith(origin_of(url)) and "loaded" not in each for each in requested)
