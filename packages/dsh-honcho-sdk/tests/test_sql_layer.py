"""All of the SDK's SQL lives in the store."""

import ast
import re
from pathlib import Path

import dsh_honcho_sdk

SDK = Path(dsh_honcho_sdk.__file__).parent
STATEMENT = re.compile(r"\s*(SELECT|INSERT|REPLACE INTO|UPDATE|DELETE FROM|CREATE|PRAGMA) ")


def has_sql(path):
    return any(
        (isinstance(node, ast.Attribute) and re.fullmatch("execute(many|script)?", node.attr))
        or (isinstance(node, ast.Constant) and STATEMENT.match(str(node.value)))
        for node in ast.walk(ast.parse(path.read_bytes()))
    )


def test_only_the_store_writes_or_executes_sql():
    layers = {path.relative_to(SDK).parts[0] for path in SDK.rglob("*.py") if has_sql(path)}
    assert layers == {"_store"}
