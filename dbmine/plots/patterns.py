"""Pictures of rules and ranks."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter

from dbmine.plots.canvas import GREY, axes, bars, check_one_group, label, numbers, read

_MOST_POINTS = 20_000


def rule_network(rules: Any, top: int = 15, ax: Axes | None = None) -> Axes:
    """The rules of greatest lift. Each is a dot between its items, sized by support and coloured by lift."""
    columns = ["antecedent", "consequent", "support", "lift"]
    found = read(rules, "association_rules", columns, "lift DESC, support DESC, antecedent, consequent", top)
    sides = [[list(map(str, items)) for items in found[name]] for name in columns[:2]]
    places = [_spread(side) for side in sides]
    for _ in range(4):
        # Each column is put in the order of its neighbours' mean heights, which undoes most crossings.
        pulls = [np.mean([places[s][item] for s in (0, 1) for item in sides[s][rule]]) for rule in range(len(sides[0]))]
        heights = (np.argsort(np.argsort(pulls, kind="stable")) + 0.5) / len(pulls)
        places = [_spread(side, heights) for side in sides]
    ax = axes(ax, 8.5, 1.2 + 0.3 * max(len(heights), *map(len, places)))
    for rule, height in enumerate(heights):
        ends = [((0, places[0][item]), (0.5, height)) for item in sides[0][rule]]
        for start, end in ends + [((0.5, height), (1, places[1][item])) for item in sides[1][rule]]:
            arrow = {"arrowstyle": "->" if end[0] == 1 else "-", "color": GREY, "alpha": 0.6, "lw": 0.8}
            ax.annotate("", end, start, arrowprops=arrow, zorder=1)
    for x, own in enumerate(places):
        for item, height in own.items():
            ax.text(x + (0.02 if x else -0.02), height, label(item), ha="left" if x else "right", va="center")
    supports = numbers(found["support"])
    dots = ax.scatter([0.5] * len(heights), heights, 40 + 200 * supports / supports.max(), found["lift"], zorder=2)
    ax.figure.colorbar(dots, ax=ax, label="lift", location="bottom", shrink=0.6, aspect=40, pad=0.02)
    ax.set(xlim=(0, 1), ylim=(1, 0))
    ax.set_axis_off()
    return ax


def _spread(side: list[list[str]], heights: Any = None) -> dict[str, float]:
    pulls: dict[str, list[float]] = {}
    for rule, items in enumerate(side):
        for item in items:
            pulls.setdefault(item, []).append(rule if heights is None else heights[rule])
    ordered = sorted(pulls, key=lambda item: sum(pulls[item]) / len(pulls[item]))
    return {item: (place + 0.5) / len(ordered) for place, item in enumerate(ordered)}


def support_confidence(rules: Any, ax: Axes | None = None) -> Axes:
    """Each rule, coloured by lift. Of more than 20,000, an even sample."""
    columns = ["lift", "support", "confidence"]
    found = read(rules, "association_rules", columns, "hash(lift, support, confidence)", _MOST_POINTS)
    lift, support, confidence = numbers(list(found.values()))[:, np.argsort(found["lift"])]
    ax = axes(ax)
    ax.figure.colorbar(ax.scatter(support, confidence, 12, lift, linewidths=0), ax=ax, label="lift")
    ax.set(xlabel="support", ylabel="confidence", xscale="log" if support.max() > 10 * support.min() else "linear")
    if ax.get_xscale() == "log":
        ax.xaxis.set(major_locator=LogLocator(subs=(1, 3)), major_formatter="{x:g}", minor_formatter=NullFormatter())
    return ax


def top_nodes(ranks: Any, top: int = 20, ax: Axes | None = None) -> Axes:
    """The nodes of highest PageRank."""
    found = read(ranks, "pagerank", ["node", "rank"], "rank DESC, node", top)
    check_one_group(found["node"])
    ax = bars(ax, found["node"], found["rank"])
    ax.set_xlabel("rank")
    return ax
