"""Results that print as aligned text, and as HTML in a notebook."""

from collections.abc import Collection, Iterable, Sequence
from html import escape
from typing import Any, NamedTuple

Column = tuple[str, Collection[Any]]


class Section(NamedTuple):
    """A titled table whose first column names the rows."""

    title: str
    columns: Sequence[Column]

    def cells(self) -> list[tuple[str, ...]]:
        columns = [[head, *map(_format, values)] for head, values in self.columns]
        return list(zip(*columns, strict=True))

    def named_columns(self) -> dict[str, Any]:
        """A list of facts has no heads of its own."""
        columns = enumerate(self.columns)
        return {head or ("name", "value")[k]: list(values) for k, (head, values) in columns}

    def text(self) -> str:
        rows = [row for row in self.cells() if any(row)]
        first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        lines = (
            "  ".join([name.ljust(first), *map(str.rjust, rest, widths)]) for name, *rest in rows
        )
        return "\n".join([self.title, *lines])

    def html(self) -> str:
        head, *body = self.cells()
        rows = [_html_row("th", head), *(_html_row("td", row) for row in body)]
        return f"<table><caption>{escape(self.title)}</caption>{''.join(rows)}</table>"


def _html_row(tag: str, cells: Iterable[str]) -> str:
    # Notebooks would typeset what stands between two dollar signs, unless each is set apart.
    texts = (escape(cell).replace("$", "<span>$</span>") for cell in cells)
    return "<tr>" + "".join(f"<{tag}>{text}</{tag}>" for text in texts) + "</tr>"


def _format(value: Any) -> str:
    if isinstance(value, float):
        if value != value:
            return ""
        return f"{value:.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"
    return str(value)


def as_frame(columns: dict[str, Any]) -> Any:
    import pandas as pd

    return pd.DataFrame(columns)


class Printable:
    def sections(self) -> list[Section]:
        raise NotImplementedError

    def to_frame(self) -> Any:
        """Return the numbers as a pandas data frame. This needs pandas."""
        return as_frame(self._columns())

    def _columns(self) -> dict[str, Any]:
        return self.sections()[0].named_columns()

    def __repr__(self) -> str:
        return "\n\n".join(section.text() for section in self.sections())

    def _repr_html_(self) -> str:
        return "".join(section.html() for section in self.sections())
