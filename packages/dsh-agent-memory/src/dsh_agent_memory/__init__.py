"""Turn capture and automatic recall for DeepSeek Harness."""

from dsh_agent_memory._agent import (
    AgentMemory,
    AgentMemorySettings,
    keep_turn,
    without_stored_parts,
)
from dsh_agent_memory._block import without_blocks
from dsh_agent_memory._conversation import Conversation
from dsh_agent_memory._dsh import (
    LOG_VERSIONS,
    TURN_EVENTS,
    CutOffTurns,
    Turn,
    completed_turns,
    is_cut_off,
    is_root,
    last_recall,
    moves_of,
    prompt_of,
    recall_message,
    texts_of,
    turn_id_of,
)
from dsh_agent_memory._logs import LoggedTurn, SessionLog, find_logs, is_log
from dsh_agent_memory._shown import Trial
from dsh_agent_memory._steering import LastTurn, is_paused, is_withheld, last_turn, parse_command

__all__ = [
    "LOG_VERSIONS",
    "TURN_EVENTS",
    "AgentMemory",
    "AgentMemorySettings",
    "Conversation",
    "CutOffTurns",
    "LastTurn",
    "LoggedTurn",
    "SessionLog",
    "Trial",
    "Turn",
    "completed_turns",
    "find_logs",
    "is_cut_off",
    "is_log",
    "is_paused",
    "is_root",
    "is_withheld",
    "keep_turn",
    "last_recall",
    "last_turn",
    "moves_of",
    "parse_command",
    "prompt_of",
    "recall_message",
    "texts_of",
    "turn_id_of",
    "without_blocks",
    "without_stored_parts",
]
