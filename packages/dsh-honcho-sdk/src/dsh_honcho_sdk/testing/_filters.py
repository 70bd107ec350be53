"""Compiles Honcho's filter language into predicates on the items that it lists."""

import json
import operator
from collections.abc import Callable, Collection
from typing import Any

from dsh_honcho import Json
from dsh_honcho_sdk.testing._wire import Refusal, crash

Predicate = Callable[[Any], bool]

_ANY = "*"
_ORDERINGS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}
_OPERATORS = {*_ORDERINGS, "ne", "in", "contains", "icontains"}
_JOINS: dict[str, Callable[[Any], bool]] = {"AND": all, "OR": any, "NOT": lambda x: not any(x)}


def compile_filters(filters: Json | None, columns: Collection[str]) -> Predicate:
    """Return a predicate on one item. Refuse a filter on anything but `columns`."""
    return _every([_clause(name, value, columns) for name, value in (filters or {}).items()])


def _every(tests: list[Predicate]) -> Predicate:
    return tests[0] if len(tests) == 1 else lambda item: all(test(item) for test in tests)


def _clause(name: str, wanted: Any, columns: Collection[str]) -> Predicate:
    if name in _JOINS:
        parts = [compile_filters(part, columns) for part in wanted]
        return lambda item: _JOINS[name](part(item) for part in parts)
    if name not in columns:
        raise Refusal(422, f"Cannot filter on {name}.")
    if name == "metadata" and isinstance(wanted, dict):
        test = _metadata(wanted)
    else:
        test = _value({"in": wanted} if isinstance(wanted, list) else wanted)
    return lambda item: test(item[name])


def _metadata(wanted: Json) -> Predicate:
    if wanted.keys() & _OPERATORS:
        # If one key has an operator's name, Honcho reads all the keys as operators.
        if wanted.keys() != {"contains"}:
            raise Refusal(422, "Metadata as a whole takes no operator but contains.")
        return lambda metadata: _contains(metadata, wanted["contains"])
    tests = {key: _value(value) for key, value in wanted.items() if value != _ANY}
    return lambda metadata: all(test(metadata.get(key)) for key, test in tests.items())


def _value(wanted: Any) -> Predicate:
    if wanted == _ANY:
        return lambda _: True
    if isinstance(wanted, dict) and wanted.keys() & _OPERATORS:
        return _every([_comparison(*pair) for pair in wanted.items() if pair[1] != _ANY])
    return lambda value: _contains(value, wanted)


def _comparison(name: str, operand: Any) -> Predicate:
    if name == "in":
        choices = {_text(choice) for choice in operand}
        return lambda value: _ANY in choices or (value is not None and _text(value) in choices)
    if name in ("contains", "icontains"):
        return lambda value: value is not None and _text(operand).lower() in _text(value).lower()
    compare = operator.ne if name == "ne" else _ORDERINGS.get(name)
    if compare is None:
        raise Refusal(422, f"There is no operator {name}.")
    bound = _number(operand)

    def test(value: Any) -> bool:
        if value is None:
            return False
        if bound is None:
            return bool(compare(_text(value), _text(operand)))
        if (number := _number(value)) is None:
            raise crash()  # The database casts every row, and fails on one that holds words.
        return bool(compare(number, bound))

    return test


def _contains(value: Any, part: Any) -> bool:
    """Return whether one JSON value contains another. Case and type must match."""
    if isinstance(part, dict):
        return isinstance(value, dict) and all(
            key in value and _contains(value[key], inner) for key, inner in part.items()
        )
    if isinstance(part, list):
        return isinstance(value, list) and all(
            any(_contains(item, inner) for item in value) for inner in part
        )
    return bool(value == part) and isinstance(value, bool) == isinstance(part, bool)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _number(value: Any) -> float | None:
    try:
        return float(_text(value))
    except ValueError:
        return None
