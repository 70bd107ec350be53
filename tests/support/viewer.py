"""Runs the installed viewer, on a store that holds awkward text and ids."""

import json
import os
import shutil
import subprocess
import sysconfig
from contextlib import contextmanager
from html.parser import HTMLParser

import httpx

COMMAND = shutil.which("dsh-honcho", path=sysconfig.get_path("scripts"))
MARKUP = (
    '<script>document.title = "ran"</script> <img src="/loaded" onerror="document.title = 1">\n'
    "</textarea></pre></title><b id=injected>pelican</b> ![picture](/loaded) [label](/loaded)\n"
    "[run](javascript:document.title=1) <http://127.0.0.1/loaded> {{ 7 * 7 }}\n\n"
    "[reference]: /loaded\n\n"
    '```"><b id=injected>\n</code><b id=injected>\n```\n\n'
    "```html\n<b id=injected>\n```\n\n"
    "| left | right |\n|:--|--:|\n| 1 | 2 |"
)
ODD_SESSIONS = ["..", 'a/b?c=d&e#f%2F+ "<b id=injected>', "会话 一"]


def row(project, session, role, text, minute=0, **more):
    time = f"2026-03-05T12:{minute:02}:00+00:00"
    fields = {"project": project, "session": session, "role": role, "text": text}
    return {**fields, "created_at": time, **more}


def exchange(project, session, prompt, reply, minute=0):
    return [
        row(project, session, "user", prompt, minute),
        row(project, session, "assistant", reply, minute),
    ]


def write_config(folder, provider=""):
    file = folder / "config.toml"
    file.write_text(
        f"[provider]\nstateRoot = '{folder / 'state'}'\nembeddingModel = ''\n{provider}\n"
        "[agentMemory]\ncapture = 'completed-root-turns'\nrecall = 'first-root-step'\n"
        "recallTimeoutMs = 60000\n",
        encoding="utf-8",
    )
    return file


def create_store(folder, rows):
    """Import `rows` and the project `odd` into a new store, and return its configuration."""
    odd = [each for id_ in ODD_SESSIONS for each in exchange("odd", id_, MARKUP, MARKUP)]
    file, config = folder / "rows.jsonl", write_config(folder)
    file.write_text("\n".join(map(json.dumps, [*rows, *odd])), encoding="utf-8")
    subprocess.run([COMMAND, "--config", config, "import", file], check=True, capture_output=True)
    return config


@contextmanager
def running(*arguments, folder, **environment):
    """Yield the URL that the command prints. It must print nothing else of note, and stop well."""
    environment = {**os.environ, "DSH_HOME": str(folder / "dsh"), **environment}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen([COMMAND, *arguments], env=environment, cwd=folder, **pipes) as process:
        try:
            url = process.stdout.readline().strip()
            assert url.startswith("http://127.0.0.1:"), process.stderr.read()
            yield url
        finally:
            process.terminate()
        output, errors = process.communicate()
    assert output == ""
    assert errors.endswith("press Ctrl+C to stop it.\n")
    assert process.returncode == 0 or os.name == "nt"


def origin_of(url):
    return url.partition("/?")[0]


@contextmanager
def signed_in(url):
    """Yield an HTTP client that has the cookie, and sends its origin as a form would.

    Its base URL is the secret path that the pages are under.
    """
    origin = origin_of(url)
    options = {"follow_redirects": True, "trust_env": False, "verify": False, "timeout": 120}
    with httpx.Client(base_url=origin, headers={"Origin": origin}, **options) as client:
        client.base_url = origin + client.get(url, follow_redirects=False).headers["location"]
        yield client


class Page(HTMLParser):
    """The elements and the text of a response."""

    def __init__(self, response, status=200):
        super().__init__()
        self.url, self.elements, self.text = response.url, [], ""
        self.feed(response.text)
        assert response.status_code == status, self.text

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data

    def links(self, part=""):
        """Return the absolute address of each link that has `part`."""
        targets = (attributes["href"] for tag, attributes in self.elements if tag == "a")
        return list(dict.fromkeys(str(self.url.join(each)) for each in targets if part in each))

    def values(self, name):
        return [each.get("value") for _, each in self.elements if each.get("name") == name]
