"""Progress bars."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm.auto import tqdm

Progress = Callable[[int], object]  # is told of the steps since it was last called


@contextmanager
def progress_bar(
    shown: bool, title: str, unit: str, total: int | None = None
) -> Iterator[Progress | None]:
    if not shown:
        yield None
        return
    with tqdm(total=total, unit=unit, desc=title) as bar:
        yield bar.update
