# Gives DSH the tools of Honcho's hosted MCP service.
# Variables come from the shell or $DSH_HOME/.env. `process.env` would let a repository's own .env
# choose where the key and the conversation go.
- insert:
    - id: honcho-mcp
      name: '@deepseek-ai/dsh-mcp-client'
      config:
        serverName: honcho
        transport: streamable-http
        url: https://mcp.honcho.dev
        headers:
          Authorization: !!js >-
            'Bearer ' + ctx.get('launchEnvironment').getFrom('HONCHO_API_KEY', ['process', 'user-env']).value
          X-Honcho-Workspace-ID: !!js >-
            ctx.get('launchEnvironment').getFrom('HONCHO_WORKSPACE_ID', ['process', 'user-env']).value
