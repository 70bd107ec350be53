"""Commands that share memory with agents other than DSH."""

import signal

import typer

from dsh_honcho_bundle.cli._options import ConfigFile, Project, examples

commands = typer.Typer()


@commands.command(epilog=examples("mcp", "mcp --project billing"))
def mcp(project: Project = None, config: ConfigFile = None) -> None:
    """Serve the memory tools to Claude Code, Codex or Cursor.

    The agent starts this command, and speaks MCP on its standard input and output.
    """
    import asyncio

    from dsh_honcho_bundle._config import load_config
    from dsh_honcho_bundle._mcp import serve

    # Python's own handler would wait for a line of input. What was acknowledged is on disk.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    asyncio.run(serve(load_config(config), project))
