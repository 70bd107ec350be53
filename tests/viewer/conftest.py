"""One viewer for each module. A test that changes memory has a project of its own."""

import pytest

from support.viewer import create_store, exchange, row, running, signed_in

ROWS = [
    *(
        each
        for n in range(23)
        for each in exchange("long", "monday", f"Heron question {n}?", f"Heron answer {n}.", n)
    ),
    row("long", "cli", "note", "The heron deploys on Tuesdays.", created_at="2026-04-01T12:00"),
    row("imported", "monday", "user", "Why?", observer="specstory", created_by_peer="specstory"),
    *exchange("wrong", "monday", "Which port has staging?", "Staging listens on port 5433."),
    *exchange(
        "forget", "monday", "The vault is behind the third painting. Never use tabs.", "Noted."
    ),
    *exchange("forget", "tuesday", "As I said, the vault is behind the third painting.", "Yes.", 1),
    *exchange("forget", "friday", "Lunch is at noon.", "Enjoy it.", 2),
]


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    return create_store(tmp_path_factory.mktemp("viewer"), ROWS)


@pytest.fixture(scope="module")
def url(config):
    with running("--config", config, "ui", "--no-open", folder=config.parent) as url:
        yield url


@pytest.fixture
def client(url):
    with signed_in(url) as client:
        yield client
