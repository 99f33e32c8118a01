"""Fit 100 million rows by 50 columns (40 GB), made chunk by chunk, on two worker processes.

python benchmarks/out_of_core.py [--rows N]
"""

import argparse
import threading
import time
from collections.abc import Iterator

import dask.array as da
import numpy as np
import psutil
from distributed import Client, LocalCluster
from report import print_table

import csdr

COLUMNS, CHUNK_ROWS = 50, 250_000


def watch_memory(peak: list[int], done: threading.Event) -> None:
    """Keep the largest resident size of this process and its workers together."""
    me = psutil.Process()
    while not done.wait(0.05):
        peak[0] = max(peak[0], sum(p.memory_info().rss for p in [me, *me.children(recursive=True)]))


def fits(rows: int) -> Iterator[list[str]]:
    rng = da.random.default_rng(0)
    X = rng.random((rows, COLUMNS), chunks=(CHUNK_ROWS, -1))
    y = X[:, 0] + X[:, 1] + 0.2 * rng.standard_normal(rows, chunks=CHUNK_ROWS)
    for name, edges in ("given", np.linspace(0.4, 1.6, 9)), ("found from y", None):
        peak, done = [0], threading.Event()
        with (
            LocalCluster(
                host="127.0.0.1", n_workers=2, threads_per_worker=1, dashboard_address=None
            ) as cluster,
            Client(cluster),
        ):
            watcher = threading.Thread(target=watch_memory, args=(peak, done))
            watcher.start()
            start = time.perf_counter()
            try:
                fit = csdr.SIR(1, slice_edges=edges).fit(X, y)
            finally:
                done.set()
                watcher.join()
            seconds = time.perf_counter() - start
        error = 1 - csdr.trace_correlation(fit.components_, np.arange(COLUMNS) < 2)
        np.testing.assert_array_less(error, 100 / rows)
        yield [name, f"{seconds:.0f} s", f"{peak[0] / 1e9:.1f} GB", f"{error:.0e}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000_000)
    rows = parser.parse_args().rows
    head = "Slice edges", "Time", "Peak memory, all processes", "1 - r"
    print_table(f"SIR on {rows:,} x {COLUMNS}", head, fits(rows))


if __name__ == "__main__":
    main()
