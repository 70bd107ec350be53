"""What the store asks of SQLite. The libraries that lack a feature are simulated."""

import sqlite3

import pytest

from dsh_honcho import ConfigError
from dsh_honcho_sdk import Provider


def test_an_old_library_is_refused_by_name_before_any_write(settings, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.34.1")
    with pytest.raises(ConfigError, match=r"SQLite 3\.34\.1, and memory needs 3\.35"):
        Provider(settings)
    assert not settings.state_root.exists()


def test_a_library_without_json_is_refused_by_name(settings, monkeypatch):
    class WithoutJson(sqlite3.Connection):
        def execute(self, sql):
            return super().execute(sql.replace("json_", "absent_"))

    monkeypatch.setattr(sqlite3, "connect", WithoutJson)
    with pytest.raises(ConfigError, match="without the JSON functions"):
        Provider(settings)


async def test_commits_and_checkpoints_ask_macos_for_a_full_sync(project):
    def pragmas(db):
        names = ("fullfsync", "checkpoint_fullfsync")
        return [db.execute(f"PRAGMA {name}").fetchone()[0] for name in names]

    assert await project.provider._database.write(pragmas) == [1, 1]
