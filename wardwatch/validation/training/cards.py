"""Markdown for model cards."""

from collections.abc import Mapping, Sequence
from math import isnan


def table(corner: str, columns: Mapping[str, str], rows: Mapping[str, Mapping[str, float]]) -> str:
    """`columns` gives each figure's heading."""
    lines: list[Sequence[str]] = [[corner, *columns.values()], ["---"] * (len(columns) + 1)]
    lines += [[name, *(_cell(row.get(key)) for key in columns)] for name, row in rows.items()]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _cell(figure: float | None) -> str:
    if figure is None or isnan(figure):
        return "–"
    return f"{figure:.3f}" if isinstance(figure, float) and abs(figure) < 10 else f"{figure:,.0f}"
