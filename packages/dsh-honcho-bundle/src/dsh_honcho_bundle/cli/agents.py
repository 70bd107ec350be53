"""Commands that share memory with agents other than DSH."""

import signal

import typer

from dsh_honcho_bundle.cli._options import ConfigFile, Project, examples
from dsh_honcho_bundle.cli._output import warn

commands = typer.Typer()


@commands.command(epilog=examples("mcp", "mcp --project billing"))
def mcp(project: Project = None, config: ConfigFile = None) -> None:
    """Serve the memory tools to Claude Code, Codex or Cursor.

    The agent starts this command, and speaks MCP on its standard input and output.
    """
    from dsh_honcho_bundle._mcp_stdio import Stdio

    # Python's own handler would wait for a line of input. What was acknowledged is on disk.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    stdio = Stdio()  # It answers `initialize` while the slow imports below run.

    import asyncio

    from dsh_honcho_bundle._config import load_config
    from dsh_honcho_bundle._mcp import serve

    asyncio.run(serve(load_config(config), project, stdio, lambda text: warn(f"note: {text}")))
