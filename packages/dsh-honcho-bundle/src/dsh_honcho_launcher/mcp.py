"""The `mcp` command, which shares memory with agents other than DSH."""

import signal

import typer

from dsh_honcho_launcher.mcp_stdio import Stdio
from dsh_honcho_launcher.options import ConfigFile, Project, examples

commands = typer.Typer()


@commands.command(epilog=examples("mcp", "mcp --project billing"))
def mcp(project: Project = None, config_file: ConfigFile = None) -> None:
    """Serve the memory tools to Claude Code, Codex or Cursor.

    The agent starts this command, and speaks MCP on its standard input and output.
    """
    # Exit at once on Ctrl-C: Python's default handler would wait for a line of input. Acknowledged
    # writes are already on disk.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    stdio = Stdio()  # It answers `initialize` while the slow imports below run.

    import asyncio

    from dsh_honcho_bundle import load_config
    from dsh_honcho_bundle._mcp import serve
    from dsh_honcho_bundle.cli._output import note

    asyncio.run(serve(load_config(config_file), project, stdio, note))
