"""The part of the administration API that an interactive viewer needs beside `admin.Admin`."""

from dsh_honcho_sdk._admin.lookup import Lookup
from dsh_honcho_sdk._admin.rule_editor import RuleEditor, RuleSource

__all__ = ["Lookup", "RuleEditor", "RuleSource"]
