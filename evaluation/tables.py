"""Prints figures as Markdown tables."""

from collections.abc import Mapping


def markdown(title: str, table: Mapping[str, Mapping[str, str]]) -> str:
    """Format cells that are given by row and column. A missing cell is left empty."""
    columns = list(dict.fromkeys(column for cells in table.values() for column in cells))
    lines = [[title, *columns], ["---"] * (len(columns) + 1)]
    lines += [[row, *(cells.get(column, "") for column in columns)] for row, cells in table.items()]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)
