"""The names of tools and chores that developers write in English, whatever their language."""

TOOLS = r"""
    (?<![a-z])(?: p?npm | npx | yarn | bun | pip3? | uv | poetry | conda | venv | python3 | docker
      | powershell | pwsh | bash | zsh | cmd | wsl | brew | sudo | sed | gh | mcp | maven | gradle
      | ruff | prettier | mypy | pytest | vitest | jest )(?![a-z])
"""
CHORES = r"""
    (?<![a-z])(?: git | commit\w{0,4}? | push | build | lint | deploy | tests? | readme | changelog
      | md | markdown | emojis? | mocks? | fallbacks? | console\.log | any )(?![a-z])
"""
