"""Markdown tables, as the docs hold them."""

from collections.abc import Iterable, Sequence


def print_table(title: str, head: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    """Print each row as soon as it is ready."""
    print(f"\n### {title}\n")
    _print_row(head)
    print("|" + "---|" * len(head))
    for row in rows:
        _print_row(row)


def _print_row(cells: Sequence[object]) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
