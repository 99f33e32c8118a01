"""Side-by-side timing on a machine whose speed drifts."""

import argparse
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from report import print_table
from threadpoolctl import threadpool_limits

import csdr


def run_sections(sections: dict[str, tuple[Any, Any]], description: str) -> None:
    """Print the tables that the command line names, or all, with BLAS on one thread."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("sections", nargs="*", help=", ".join(sections))
    with threadpool_limits(1):
        for name in parser.parse_args().sections or sections:
            rows, head = sections[name]
            print_table(f"{name} ({csdr.simd_path()})", head, rows())


def race(*rivals: Callable[[], Any], seconds: float = 3.0) -> tuple[list[float], list[Any]]:
    """Return each rival's best time and its answer. They take turns, to share the drift."""
    best, answers = [np.inf] * len(rivals), [None] * len(rivals)
    start = time.perf_counter()
    while best[0] == np.inf or time.perf_counter() - start < seconds:
        for i, rival in enumerate(rivals):
            turn = time.perf_counter()
            while True:
                before = time.perf_counter()
                answers[i] = rival()
                after = time.perf_counter()
                best[i] = min(best[i], after - before)
                if after - turn >= seconds / 12:
                    break
    return best, answers


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def linear_data(n: int, p: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """X, y and W, made with no temporaries that would hide a fit's peak memory."""
    rng = np.random.default_rng(0)
    X, W, y = rng.standard_normal((n, p)), rng.standard_normal(n), rng.standard_normal(n)
    y *= 0.5
    y += W
    y += X[:, 0]
    return X, y, W
