"""Turn capture and automatic recall for DeepSeek Harness."""

from dsh_agent_memory._agent import AgentMemory, AgentMemorySettings
from dsh_agent_memory._dsh import (
    Turn,
    completed_turns,
    is_root,
    prompt_of,
    recall_message,
    texts_of,
)

__all__ = [
    "AgentMemory",
    "AgentMemorySettings",
    "Turn",
    "completed_turns",
    "is_root",
    "prompt_of",
    "recall_message",
    "texts_of",
]
