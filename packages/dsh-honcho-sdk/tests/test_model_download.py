"""Fetching and mending the model, from a hub and through a SOCKS proxy on loopback."""

import select
import shutil
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

from dsh_honcho import Scope, UnavailableError
from dsh_honcho_sdk import Provider, fetch_model
from dsh_honcho_sdk._honcho.client import Client
from dsh_honcho_sdk._search import model_download, model_files
from dsh_honcho_sdk._search.model_files import model_folder

FILES = ("tokenizer.json", "onnx/model_quantized.onnx")
TOKEN = "made-up-" + "t0" * 12


@contextmanager
def serving(server):
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    with server:
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


@pytest.fixture
def hub(model, tmp_path, monkeypatch):
    """A mirror with the default model's files under any name, and a user with stored secrets."""
    hub = SimpleNamespace(source=model_folder(model), requests=[], answer=lambda request: None)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            hub.requests.append((self.path, self.headers["Authorization"]))
            file = hub.source / self.path.split("/", 5)[5]
            status, body = hub.answer(self) or (
                (200, file.read_bytes()) if file.exists() else (404, b"")
            )
            self.send_response(status)
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    (tmp_path / "netrc").write_text(f"default login ada password {TOKEN}\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    for name in ("HF_HUB_OFFLINE", "ALL_PROXY", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.lower(), raising=False)
    monkeypatch.setattr(model_files, "_cache", lambda: tmp_path / "cache")
    with serving(ThreadingHTTPServer(("127.0.0.1", 0), Handler)) as address:
        hub.url = f"http://{address}"
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        yield hub


@pytest.fixture
def socks(hub, monkeypatch):
    """Put a SOCKS5 proxy in ALL_PROXY. It takes any host name for loopback, and lists them."""
    hosts = []

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            self.rfile.read(self.rfile.read(2)[1])
            self.wfile.write(b"\5\0")
            hosts.append(self.rfile.read(self.rfile.read(5)[4]).decode())
            port = int.from_bytes(self.rfile.read(2))
            with socket.create_connection(("127.0.0.1", port)) as target, suppress(OSError):
                self.wfile.write(b"\5\0\0\1" + bytes(6))
                other = {self.request: target, target: self.request}
                while data := (ready := select.select(list(other), [], [])[0][0]).recv(2**16):
                    other[ready].sendall(data)

    with serving(socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)) as address:
        monkeypatch.setenv("ALL_PROXY", f"socks5://{address}")
        yield hosts


def is_whole(model, hub):
    folder = model_folder(model)
    return all((folder / name).read_bytes() == (hub.source / name).read_bytes() for name in FILES)


@pytest.mark.parametrize("is_real_hub", [False, True], ids=["mirror", "hub"])
def test_no_token_goes_out_for_the_default_model(model, hub, monkeypatch, is_real_hub):
    if is_real_hub:
        monkeypatch.setattr(model_download, "_HUB", hub.url)
    hub.answer = lambda request: None if "/main/" in request.path else (401, b"")
    fetch_model(model)
    assert is_whole(model, hub)
    assert "/resolve/751bff37" in hub.requests[0][0]
    assert {authorization for _, authorization in hub.requests} == {None}


def test_the_token_goes_only_to_the_real_hub_and_only_when_it_refuses(hub, monkeypatch):
    hub.answer = lambda request: (
        (401, b"") if "private" in request.path and not request.headers["Authorization"] else None
    )
    with pytest.raises(UnavailableError, match="HTTP 401"):
        fetch_model("acme/private")
    monkeypatch.setattr(model_download, "_HUB", hub.url)
    fetch_model("acme/public")
    assert {authorization for _, authorization in hub.requests} == {None}
    fetch_model("acme/private")
    assert hub.requests[-1][1] == f"Bearer {TOKEN}"


@pytest.mark.parametrize(
    ("name", "file", "damage"),
    [
        (None, FILES[0], lambda content: content.replace(b"puppy", b"poppi")),
        (None, FILES[1], lambda content: content[:-1000]),
        (None, FILES[1], lambda content: content + b"\x32\x01x"),  # It would still run.
        ("acme/other", FILES[1], lambda content: content[:1000]),
    ],
    ids=["other tokenizer", "truncated", "other weights", "truncated and not pinned"],
)
@pytest.mark.anyio
async def test_a_damaged_file_is_reported_and_mended(model, hub, settings, name, file, damage):
    name, scope = name or model, Scope("dsh", "user", "billing")
    shutil.copytree(hub.source, model_folder(name))
    fetch_model(name)
    assert not hub.requests
    path = model_folder(name) / file
    path.write_bytes(damage(path.read_bytes()))
    settings = settings.model_copy(update={"embedding_model": name})
    async with Provider(settings, background=False) as provider:
        status = await provider.status(scope)
        assert (status.search, "dsh-honcho install" in status.next_step) == ("words", True)
        fetch_model(name)
        assert is_whole(name, hub)
        assert (await provider.status(scope)).search == "words+meaning"


@pytest.mark.parametrize(
    ("answer", "cause"), [((200, b"<html>Log in</html>"), "SHA-256"), ((503, b""), "HTTP 503")]
)
def test_a_bad_answer_is_named_and_not_kept(model, hub, monkeypatch, answer, cause):
    hub.answer = lambda request: answer
    monkeypatch.setenv("HF_ENDPOINT", hub.url.replace("//", f"//ada:{TOKEN}@"))
    with pytest.raises(UnavailableError, match=f"{cause}.*HF_ENDPOINT") as failure:
        fetch_model(model)
    assert TOKEN not in str(failure.value)
    assert len(hub.requests) == 1
    assert not model_folder(model).exists()


@pytest.mark.parametrize(("variable", "scheme"), [("HF_ENDPOINT", "http"), ("ALL_PROXY", "socks5")])
def test_a_silent_or_closed_server_is_named(model, hub, monkeypatch, variable, scheme):
    monkeypatch.setenv("HF_HUB_DOWNLOAD_TIMEOUT", "100000")
    with socket.create_server(("127.0.0.1", 0)) as silent, monkeypatch.context() as briefly:
        monkeypatch.setenv(variable, f"{scheme}://127.0.0.1:{silent.getsockname()[1]}")
        briefly.setattr(model_download, "_SILENCE_SECONDS", 0.1)
        with pytest.raises(UnavailableError, match=r"no answer.*HF_ENDPOINT"):
            fetch_model(model)
    with pytest.raises(UnavailableError, match=r"refused.*HF_ENDPOINT"):
        fetch_model(model)


def test_the_model_comes_through_a_socks_proxy(model, hub, socks, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", hub.url.replace("127.0.0.1", "mirror.test"))
    fetch_model(model)
    assert is_whole(model, hub)
    assert set(socks) == {"mirror.test"}


@pytest.mark.anyio
async def test_honcho_is_reached_through_a_socks_proxy(honcho, socks):
    client = Client(f"http://honcho.test:{urlsplit(honcho.url).port}", "dsh", honcho.key, 30)
    assert await client.page("peers/list", None) == []
    await client.close()
    assert socks == ["honcho.test"]
