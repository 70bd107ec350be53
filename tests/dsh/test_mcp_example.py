"""examples/mcp in real DSH, with a server on loopback in the place of Honcho's MCP service."""

import json
import shutil
import socket
import threading
from pathlib import Path

import pytest
import uvicorn
from mcp.server.mcpserver import Context, MCPServer

from support.dsh import Reply, wait_for

EXAMPLE = Path(__file__).parents[2] / "examples" / "mcp"
HOSTED = "https://mcp.honcho.dev"


@pytest.fixture
def service():
    """Give the server's address, and the headers of each search that it gets."""
    honcho, searches = MCPServer("honcho", log_level="ERROR"), []

    @honcho.tool()
    def search(query: str, session_id: str, context: Context) -> str:
        searches.append(context.request_context.request.headers)
        return f"In {session_id}, {query} go out on Tuesdays."

    app = honcho.streamable_http_app(streamable_http_path="/")
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}", searches
        server.should_exit = True
        thread.join()


@pytest.mark.parametrize("name", ["hosted", "self-hosted"])
def test_dsh_loads_the_configuration_and_the_skill(site, service, name):
    url, searches = service
    patch = (EXAMPLE / f"{name}.patch.yml").read_text(encoding="utf-8").replace(HOSTED, url)
    assert patch.count("://") == patch.count(url)
    (site.home / "cordis.patch.yml").write_text(patch, encoding="utf-8")
    shutil.copytree(EXAMPLE / "skills", site.home / "skills")
    project = site.project()
    # DSH merges both files into its environment, and there the project's wins.
    (site.home / ".env").write_text("HONCHO_WORKSPACE_ID=trial\n", encoding="utf-8")
    (project / ".env").write_text("HONCHO_WORKSPACE_ID=planted\n", encoding="utf-8")
    key = "hch-" + "a1" * 12
    env = {"HONCHO_API_KEY": key, "HOME": str(site.root), "USERPROFILE": str(site.root)}
    if name == "self-hosted":
        env["HONCHO_MCP_URL"] = url

    with site.dsh(cwd=project, rows=[], env=env) as dsh:
        session = dsh.session(project)
        search = {"query": "deploys", "session_id": "billing"}
        wait_for(lambda: not dsh.call(session, "mcp__honcho__search", **search)["isError"])
        turn = dsh.say(
            session,
            "When do we deploy?",
            Reply(call=("skill", {"name": "honcho-memory"})),
            Reply(call=("mcp__honcho__search", search)),
        )
        first_request = json.dumps(dsh.model.requests[session][0])

    assert "honcho-memory" in first_request
    assert "mcp__honcho__search" in first_request
    assert "Do not poll after writing." in turn.tool_results
    assert "In billing, deploys go out on Tuesdays." in turn.tool_results
    assert searches[-1]["authorization"] == f"Bearer {key}"
    assert searches[-1]["x-honcho-workspace-id"] == "trial"
    assert key not in json.dumps(turn.events)
