"""What the pictures share. Users' names are always drawn as plain text."""

from collections.abc import Iterable
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.text import Text


def axes(ax: Axes | None) -> Axes:
    return plt.subplots(layout="constrained")[1] if ax is None else ax


def as_typed(texts: Iterable[Text]) -> None:
    """Users' names are not formulas, whatever dollar signs they hold."""
    for text in texts:
        text.set(parse_math=False, usetex=False)


def colorbar(colours: Any, ax: Axes, label: str) -> Text:
    return ax.figure.colorbar(colours, ax=ax, label=label).ax.yaxis.label


def legend(ax: Axes, entries: Iterable[tuple[Any, str]], title: str | None = None) -> None:
    """Above the axes, where it covers no data."""
    marks, labels = zip(*entries, strict=True)
    columns = max(1, min(len(marks), 44 // (6 + max(map(len, labels)))))
    place: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0}
    box = ax.legend(
        marks,
        ["label"] * len(marks),
        title=title,
        ncols=columns,
        frameon=False,
        alignment="left",
        **place,
    )
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set_text(label)  # a legend would skip a label that starts with an underscore
    as_typed([*box.get_texts(), box.get_title()])


def star(ax: Axes, x: float, y: float) -> Any:
    return ax.plot(x, y, "*", markersize=15, color="C3", markeredgecolor="white")[0]


def component(k: Any, count: int) -> int:
    if not 0 <= k < count:
        raise ValueError(f"Components are counted from 0 to {count - 1}. Got {k}.")
    return int(k)
