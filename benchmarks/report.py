"""Figures as Markdown."""


def table(titles, rows, words):
    """Each row is printed as it comes. `words` are the positions of the columns that hold no figures."""
    print("| " + " | ".join(titles) + " |")
    print("|" + "".join("---|" if position in words else "--:|" for position in range(len(titles))))
    for cells in rows:
        print("| " + " | ".join(cells) + " |", flush=True)
    print()


def judged(figure, is_met):
    return figure if is_met else f"{figure} (miss)"
