"""Keeps Python's types out of `--help`, where Typer would write `{QUERY}... <list[str]>`."""

import re
from collections.abc import Iterable
from typing import Any

import typer

_LIST = re.compile(r"<list\[(.*)\]>")
_TYPE = re.compile(r" <\w+>")
_BRACKETED = re.compile(r"([{\[])\[?(\w+)\]?(?:\.\.\.)?[}\]]")


class _Formatter(typer.Context.formatter_class):  # type: ignore[misc, valid-type]
    def write_usage(self, prog: str, args: str = "", prefix: str | None = None) -> None:
        plain = _BRACKETED.sub(lambda name: name[2] if name[1] == "{" else f"[{name[2]}]", args)
        super().write_usage(prog, plain, prefix)

    def write_dl(self, rows: Iterable[tuple[str, str]], *args: Any, **kwargs: Any) -> None:
        super().write_dl([(_without_type(term), text) for term, text in rows], *args, **kwargs)


class _Context(typer.Context):
    formatter_class = _Formatter


def use_plain_help(command: Any) -> None:
    """Make `command` and its subcommands print help without Python's types."""
    command.context_class = _Context
    for subcommand in getattr(command, "commands", {}).values():
        use_plain_help(subcommand)


def _without_type(term: str) -> str:
    """Remove the type from a help entry. An option shows TEXT instead, or keeps its choices."""
    return _TYPE.sub(" TEXT" if term.startswith("-") else "", _LIST.sub(r"<\1>", term))
