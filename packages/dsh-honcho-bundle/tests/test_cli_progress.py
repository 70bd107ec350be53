"""Progress, on a terminal and in a log."""

import itertools
import re
import sys
from types import SimpleNamespace

import pytest

from dsh_honcho_bundle.cli import _output


@pytest.fixture(autouse=True)
def _slow_work(monkeypatch):
    monkeypatch.setattr(_output, "time", SimpleNamespace(monotonic=itertools.count().__next__))


def test_a_terminal_gets_a_bar_that_makes_way_and_goes_at_the_end(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    erase_line = "\x1b[2K"
    report = _output.progress("Importing")
    report(2, 4)
    _output.warn("A remark.")
    report(2, 4)
    shown = capsys.readouterr().err
    assert re.search("Importing.* 50%", shown)
    assert shown.endswith(f"{erase_line}A remark.\n")
    report(3, 4)
    assert capsys.readouterr().err.endswith("\x1b[?25h")  # The cursor stays visible.
    report(4, 4)
    shown = capsys.readouterr().err
    assert "75%" in shown
    assert shown.endswith(erase_line)


def test_a_log_gets_whole_lines(capsys):
    _output.progress("Importing")(1000, 4000)
    assert capsys.readouterr() == ("", "Importing: 1,000 of 4,000\n")
