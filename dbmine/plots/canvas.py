"""What all pictures share: reading a result, making axes, and labels that stay text."""

import textwrap
from collections.abc import Sequence
from typing import Any

import duckdb
import matplotlib.pyplot as plt
import numpy as np
import pyarrow as pa
from matplotlib.axes import Axes

from dbmine.frames import relation_on

BLUE, ORANGE, GREY = "#2b6cb0", "#dd6b20", "#718096"


def read(
    result: Any, function: str, columns: Sequence[str], order: str = "ALL", limit: int | None = None
) -> dict[str, list[Any]]:
    """Some of a function's columns, which `order` may name. The rows must be of one group."""
    if not isinstance(result, duckdb.DuckDBPyRelation):
        with duckdb.connect() as con:
            return read(relation_on(con, result, function, "result"), function, columns, order, limit)
    if lacking := [name for name in columns if name not in result.columns]:
        raise ValueError(f"the table has no column {lacking[0]}. Give the result of {function}")
    relation = result.select(*columns).order(order)
    table: pa.Table = (relation if limit is None else relation.limit(limit)).to_arrow_table()
    if not len(table):
        raise ValueError(f"the result of {function} has no rows to draw")
    return table.to_pydict()  # type: ignore[no-any-return]


def check_one_group(keys: Sequence[Any]) -> None:
    if len(set(map(repr, keys))) < len(keys):
        raise ValueError("the table holds several groups. Filter it to one")


def numbers(values: Sequence[Any]) -> Any:
    return np.array(values, np.float64)


def axes(ax: Axes | None, width: float = 6.4, height: float = 4.2) -> Axes:
    if ax is None:
        ax = plt.subplots(figsize=(width, height), layout="constrained")[1]
        ax.spines[["top", "right"]].set_visible(False)
    return ax


def label(value: Any, width: int = 36, lines: int = 1) -> str:
    """Shortened in the middle, where names differ least, and with no dollar sign that Matplotlib would take for TeX."""
    text, room = " ".join(("NULL" if value is None else str(value)).split()), width * lines
    text = text if len(text) <= room else text[: room * 2 // 3] + "…" + text[-(room // 3 - 1) :]
    return (textwrap.fill(text, width) if lines > 1 else text).replace("$", r"\$")


def bars(ax: Axes | None, names: Sequence[Any], values: Sequence[float], errors: Any = None) -> Axes:
    """From the top down."""
    ax = axes(ax, 7, 1.2 + 0.26 * len(names))
    colours = [BLUE if value >= 0 else ORANGE for value in values]
    ax.barh(range(len(names)), values, xerr=errors, color=colours, ecolor=GREY)
    ax.set_yticks(range(len(names)), list(map(label, names)))
    ax.set_ylim(len(names) - 0.4, -0.6)
    return ax


def grid(ax: Axes | None, shades: Any, texts: Any, rows: Sequence[Any], columns: Sequence[Any], colours: str) -> Axes:
    """A table of `texts`, on `shades` from -1 to 1."""
    names = [label(name, 24) for name in columns]
    cell = 0.14 + 0.075 * max(len(text) for line in texts for text in line)
    is_slanted = max(map(len, names)) * 0.085 > max(cell, 4 / len(columns))
    ax = axes(ax, max(2.6 + cell * len(columns), 6.4), max(1.2 + is_slanted + 0.27 * len(rows), 3.4))
    ax.imshow(shades, cmap=colours, vmin=-1 * (colours != "Blues"), vmax=1, aspect="auto")
    ax.set_yticks(range(len(rows)), list(map(label, rows)))
    ax.set_xticks(range(len(columns)), names, **({"rotation": 40, "ha": "right"} if is_slanted else {}))  # type: ignore[arg-type]
    for (row, column), shade in np.ndenumerate(shades):
        colour = "white" if abs(shade) > 0.65 else "black"
        ax.text(column, row, texts[row][column], ha="center", va="center", fontsize=8, color=colour)
    return ax
