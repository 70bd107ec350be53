"""Who may reach the viewer, and what its pages may do."""

import os
import sys
import time
from http.client import HTTPConnection

import httpx
import psutil
import pytest

from dsh_honcho_bundle.ui.guard import MAX_REQUEST_BYTES
from support.viewer import ODD_SESSIONS, Page, origin_of, running, write_config

RULES = "/projects/guarded/rules"


def get(url, **headers):
    return httpx.get(url, headers=headers, trust_env=False, verify=False, timeout=120)


def test_the_token_moves_into_a_strict_cookie_for_a_secret_path(client, url):
    origin, token = origin_of(url), httpx.URL(url).params["token"]
    root = client.base_url.path.rstrip("/")
    for address in ("/", "/projects/long", "/?token=", "/?token=错", f"/?token={token[:-1]}"):
        assert "needs its token" in Page(get(origin + root + address), 403).text
        assert root not in (refusal := get(origin + address)).text
        assert "needs its token" in Page(refusal, 403).text
    assert root not in url + get(f"{origin}/static/nothing").text

    for start in (f"{origin}/", origin + root):
        entered = get(f"{start}/projects/long?page=2&token={token}")
        assert entered.headers["location"] == f"{root}/projects/long?page=2"
        assert (entered.status_code, entered.headers["referrer-policy"]) == (303, "no-referrer")
        cookie = set(entered.headers["set-cookie"].split("; "))
        assert cookie == {
            f"dsh-honcho-token={token}",
            "HttpOnly",
            f"Path={root}",
            "SameSite=strict",
        }

    from_elsewhere = get(url, **{"Sec-Fetch-Site": "cross-site"})
    assert Page(from_elsewhere).links() == [client.base_url]
    assert token not in from_elsewhere.text


def test_it_listens_on_loopback_only(url):
    listening = [
        each.laddr.ip
        for process in psutil.Process().children(recursive=True)
        if process.status() != psutil.STATUS_ZOMBIE
        for each in process.net_connections()
        if each.status == psutil.CONN_LISTEN and each.laddr.port == httpx.URL(url).port
    ]
    assert listening == ["127.0.0.1"]


def test_another_host_or_origin_is_refused_even_with_the_cookie(client, url):
    port, rule = httpx.URL(url).port, {"text": "Never use tabs."}
    for host in (f"viewer.example:{port}", "127.0.0.1", f"127.0.0.1:{port}.example"):
        assert "not the viewer's address" in Page(client.get(url, headers={"Host": host}), 403).text
    for origin in ("null", "http://viewer.example", f"http://127.0.0.1:{port + 1}"):
        assert client.get("/", headers={"Origin": origin}).status_code == 403
        assert client.post(RULES, data=rule, headers={"Origin": origin}).status_code == 403
    del client.headers["Origin"]
    assert client.post(RULES, data=rule).status_code == 403
    assert client.get(RULES, params=rule).status_code == 200
    assert "No rules yet" in client.get(RULES).text
    assert client.get("/projects/guarded/rule/remove").status_code == 405


@pytest.mark.parametrize(
    ("header", "value", "status"),
    [("Content-Length", str(MAX_REQUEST_BYTES + 1), 413), ("Transfer-Encoding", "chunked", 411)],
)
def test_a_large_form_is_refused_before_it_is_read(client, header, value, status):
    connection = HTTPConnection(client.base_url.host, client.base_url.port)
    headers = client.build_request("GET", RULES).headers
    connection.request("POST", client.base_url.path + RULES[1:], headers={**headers, header: value})
    assert connection.getresponse().status == status
    connection.close()


def test_every_response_has_the_policy(client, url):
    style = f"{origin_of(url)}/static/style.css"
    addresses = ["/", style, "/nowhere", "/projects/no%20id", "/projects/odd/session"]
    responses = [*map(client.get, addresses), get(origin_of(url))]
    assert [each.status_code for each in responses] == [200, 200, 404, 404, 404, 403]
    for response in responses:
        policy = response.headers["content-security-policy"]
        assert all(part in policy for part in ("default-src 'none'", "frame-ancestors 'none'"))
        assert "unsafe" not in policy
        assert response.headers["cache-control"] == "no-store"


def test_stored_text_stays_text_on_every_page_and_every_link_works(client):
    typed = '</textarea>"><b id=injected>'
    client.post("/projects/odd/rules", data={"text": f"Never write {typed}"}).raise_for_status()
    client.post("/projects/odd/settings/name", data={"name": typed}).raise_for_status()
    waiting = ["/", f"/projects/odd/search?q=pelican{typed}", f"/projects/odd/try?prompt={typed}"]
    pages = {}
    while waiting:
        if (address := waiting.pop()) not in pages:
            pages[address] = page = Page(client.get(address))
            waiting += [link for link in page.links("/odd") if not link.endswith("/health")]
    for page in pages.values():
        for tag, attributes in page.elements:
            assert attributes.get("id") != "injected"
            assert not [name for name in attributes if name == "style" or name.startswith("on")]
            assert attributes.get("src", "/static/").startswith("/static/")
            assert tag != "script" or "src" in attributes
        assert all(link.startswith(str(client.base_url)) for link in page.links())
    sessions = [page for address, page in pages.items() if "/session?" in address]
    assert len(sessions) == len(ODD_SESSIONS)
    written = ['<script>document.title = "ran"</script>', "label (/loaded)", "[reference]: /loaded"]
    assert all(text in page.text for page in sessions for text in [*written, "{{ 7 * 7 }}"])


@pytest.mark.skipif(os.name == "nt", reason="The command is quoted for POSIX.")
def test_the_browser_is_started_with_a_token_that_works_once(tmp_path):
    opened, browser = tmp_path / "opened", tmp_path / "browser.py"
    browser.write_text(f"import sys; print(sys.argv[1], file=open({str(opened)!r}, 'w'))")
    command = f"'{sys.executable}' '{browser}' %s"
    with running("--config", write_config(tmp_path), "ui", folder=tmp_path, BROWSER=command) as url:
        while not (opened.exists() and (given := opened.read_text()).endswith("\n")):
            time.sleep(0.02)
        assert [get(each).status_code for each in (given.strip(), given.strip(), url, url)] == [
            *(303, 403, 303, 303)
        ]
