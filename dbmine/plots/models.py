"""Pictures of models, from their reports."""

import json
import re
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from dbmine.plots.canvas import BLUE, GREY, axes, bars, grid, label, numbers
from dbmine.summary import first_report

Rows = list[dict[str, Any]]
_MOST_TERMS, _MOST_COLUMNS, _MOST_LEAVES = 24, 26, 16


def draw(model: Any, data: Any, ax: Axes | None) -> Axes:
    facts = dict(model.model_info().project("key, value").fetchall())
    if data is not None:
        found = model.feature_importance(data).order("importance DESC, feature").limit(_MOST_TERMS)
        ax = bars(ax, *zip(*found.project("feature, importance, std").fetchall(), strict=True))
        ax.set_xlabel("importance: the loss when a column is shuffled")
    elif "explained_variance_ratio" in facts:
        shares, ax = json.loads(facts["explained_variance_ratio"])[:_MOST_TERMS], axes(ax)
        ax.bar([str(number + 1) for number in range(len(shares))], shares, color=BLUE)
        ax.set(xlabel="component", ylabel="share of the variance")
    else:
        name, rows = first_report(model, ("coefficients", "clusters", "tree_nodes"))
        if not rows:
            raise ValueError(f"a {facts['algorithm']} model shows best by its features' importance: plot(rows)")
        ax = {"coefficients": _coefficients, "clusters": _clusters, "tree_nodes": _nodes}[name](rows, ax)
    ax.set_title(f"{facts['algorithm']}\n{ax.get_title()}".strip(), fontsize=10)
    return ax


def _short(value: float) -> str:
    return f"{value:,.0f}" if 999 <= abs(value) < 1e7 else f"{value:.3g}"


def _pivot(rows: Rows, down: str, across: str, value: str) -> tuple[list[Any], list[Any], Any]:
    names, columns = (
        {key: n for n, key in enumerate(dict.fromkeys(row[own] for row in rows))} for own in (down, across)
    )
    values = np.zeros((len(names), len(columns)))
    for row in rows:
        values[names[row[down]], columns[row[across]]] = row[value] or 0
    return list(names), list(columns), values


def _coefficients(rows: Rows, ax: Axes | None) -> Axes:
    rows = [row for row in rows if row["term"] != "(intercept)" and row["estimate"] is not None] or rows
    for row in rows:
        row["equation"] = f"{row['class']}" + f" v {row['versus']}" * (row["versus"] is not None)
    terms, equations, values = _pivot(rows, "term", "equation", "estimate")
    order = np.argsort(-abs(values).max(axis=1), kind="stable")[:_MOST_TERMS]
    names, values = [terms[place] for place in order], values[order, :_MOST_COLUMNS]
    if len(equations) == 1:
        ax = bars(ax, names, values[:, 0], 1.96 * numbers([rows[place]["std_error"] or np.nan for place in order]))
        ax.set_yticks(
            ax.get_yticks(),
            [f"{label(name)}  {_short(value)}" for name, value in zip(names, values[:, 0], strict=True)],
        )
        odds = f" in the log odds of {label(equations[0])}" * (rows[0]["class"] is not None)
        ax.set_xlabel(f"change{odds} for one unit")
    else:
        texts = [[_short(value) for value in line] for line in values]
        ax = grid(ax, values / (abs(values).max() or 1), texts, names, equations[:_MOST_COLUMNS], "RdBu")
    ax.set_title(f"the {len(names)} largest of {len(terms)} terms" * (len(names) < len(terms)))
    return ax


def _clusters(rows: Rows, ax: Axes | None) -> Axes:
    rows.sort(key=lambda row: row["cluster"])
    (features, clusters, centres), variances = (
        _pivot(rows, "feature", "cluster", "center"),
        _pivot(rows, "feature", "cluster", "variance")[2],
    )
    shares = numbers(list({row["cluster"]: row["share"] for row in rows}.values()))
    gaps = centres - (centres @ shares)[:, None]
    gaps /= np.sqrt((gaps**2 + variances) @ shares)[:, None] + 1e-300
    order = np.sort(np.argsort(-(gaps**2 @ shares), kind="stable")[:_MOST_TERMS])
    texts = [list(map(_short, line)) for line in centres[order, :_MOST_COLUMNS].round(12) + 0]
    names = [f"{cluster} ({share:.0%})" for cluster, share in zip(clusters[:_MOST_COLUMNS], shares, strict=False)]
    ax = grid(ax, gaps[order, :_MOST_COLUMNS] / 2.5, texts, [features[place] for place in order], names, "RdBu")
    ax.set(xlabel="cluster, and its share of the rows", title="centres: blue is high, and red low")
    return ax


def _nodes(rows: Rows, ax: Axes | None) -> Axes:
    if all(row["tree"] == 0 for row in rows):
        return _tree(sorted(rows, key=lambda row: row["node"]), ax)
    weights: dict[str, float] = {}
    for row in rows:
        if not row["is_leaf"]:
            weights[row["feature"]] = weights.get(row["feature"], 0) + row["count"]
    names = sorted(weights, key=lambda name: -weights[name])[:_MOST_TERMS]
    ax = bars(ax, names, [weights[name] / sum(weights.values()) for name in names])
    ax.set_xlabel("share of the splits, by the rows that they part")
    return ax


def _tree(rows: Rows, ax: Axes | None) -> Axes:
    """From left to right, so that labels have room. The heaviest nodes are opened, as far as is legible."""
    children: list[list[int]] = [[] for _ in rows]
    for row in rows[1:]:
        children[row["parent"]].append(row["node"])
    opened: set[int] = set()
    ends = [0]
    while closed := [
        n
        for n in ends
        if children[n] and rows[n]["depth"] < 5 and (not opened or len(ends) + len(children[n]) - 1 <= _MOST_LEAVES)
    ]:
        opened.add(node := max(closed, key=lambda n: rows[n]["count"]))
        children[node] = sorted(sorted(children[node], key=lambda n: -rows[n]["count"])[:_MOST_LEAVES])
        ends[ends.index(node) : ends.index(node) + 1] = children[node]
    heights = {node: float(place) for place, node in enumerate(ends)}
    for node in sorted(opened, reverse=True):
        heights[node] = (heights[children[node][0]] + heights[children[node][-1]]) / 2
    depth = max(rows[node]["depth"] for node in ends)
    ax = axes(ax, 2.1 * (depth + 1), 0.8 + 0.56 * len(ends))
    predictions = list(dict.fromkeys(str(rows[node]["prediction"]) for node in ends))
    for node, height in heights.items():
        row, prediction = rows[node], rows[node]["prediction"]
        lines = [label(_readable(row["condition"]), 28, 2) if node else "all rows"]
        verdict = f"{prediction:,.6g}" if isinstance(prediction, float) else label(prediction, 18)
        lines.append(f"{verdict} ({row['count']:,.0f}){' …' * (node in ends and bool(children[node]))}")
        is_coloured = node in ends and not isinstance(prediction, float)
        colour = colormaps["Pastel1"](predictions.index(str(prediction)) % 8) if is_coloured else "white"
        box = {"boxstyle": "round", "facecolor": colour, "edgecolor": GREY}
        ax.text(row["depth"], height, "\n".join(lines), ha="center", va="center", fontsize=8, bbox=box)
        if node:
            turn, parent = row["depth"] - 0.5, heights[row["parent"]]
            ax.plot([turn - 0.5, turn, turn, turn + 0.5], [parent, parent, height, height], color=GREY, linewidth=0.8)
    ax.set(xlim=(-0.5, depth + 0.5), ylim=(len(ends) - 0.5, -0.5))
    ax.set_title(f"{len(heights)} of {len(rows):,} nodes" * (len(heights) < len(rows)))
    ax.set_axis_off()
    return ax


def _readable(condition: str) -> str:
    """Without SQL's quotes, and with NULL in short."""
    condition = re.sub(r'^\((.*) OR "[^"]*"(?:\[\d+\])? IS NULL\)$', r"\1 or NULL", condition)

    def plain(match: re.Match[str]) -> str:
        quote, number = match[1], match[3]
        return match[2].replace(quote * 2, quote) if quote else f"{float(number):.4f}" if number else ""

    return re.sub(r"""(["'])((?:(?!\1).|\1\1)*)\1|(\d+\.\d{5,})(?:e0)?|::DOUBLE""", plain, condition, flags=re.DOTALL)
