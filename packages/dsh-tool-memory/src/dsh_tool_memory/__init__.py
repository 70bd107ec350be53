"""The five memory tools for DeepSeek Harness."""

from dsh_tool_memory._results import (
    describe_found,
    describe_hits,
    describe_receipt,
    describe_status,
)
from dsh_tool_memory._tools import ToolMemory, ToolSettings

__all__ = [
    "ToolMemory",
    "ToolSettings",
    "describe_found",
    "describe_hits",
    "describe_receipt",
    "describe_status",
]
