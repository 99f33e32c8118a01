# cython: boundscheck=False, wraparound=False, cdivision=True
"""CPSIR's sum over the events, from windows that slide along the rows in one pass."""

from libcpp.vector cimport vector
from scipy.linalg.cython_blas cimport dgemm

import numpy as np

cdef enum:
    BLOCK = 128  # terms that are multiplied out together, while they are in the cache


cdef struct Window:
    const double* rows
    const double* weights
    double* sums
    double total
    Py_ssize_t p, start, stop


cdef inline void add(Window* window, Py_ssize_t i, double sign) noexcept nogil:
    cdef double weight = sign * window.weights[i]
    cdef Py_ssize_t k
    if weight != 0:
        window.total += weight
        for k in range(window.p):
            window.sums[k] += weight * window.rows[i * window.p + k]


cdef int slide_back(Window* window, Py_ssize_t start, Py_ssize_t stop) except -1 nogil:
    if not (0 <= start <= window.start and start < stop <= window.stop):
        raise ValueError("Each window must hold rows, and none may lie before the last.")
    while window.start > start:
        window.start -= 1
        add(window, window.start, 1)
    while window.stop > stop:
        window.stop -= 1
        add(window, window.stop, -1)
    return 0


def sum_over_events(
    const double[:, ::1] rows,
    const double[:, ::1] weights,
    const double[::1] shares,
    const Py_ssize_t[:, ::1] places,
):
    cdef Py_ssize_t n = rows.shape[0], count = shares.shape[0], j, k
    cdef int p = rows.shape[1], held = 0
    if not n * p or np.shape(weights) != (2, n) or np.shape(places) != (4, count):
        raise ValueError("Each row needs values and two weights, and each term four places.")
    cdef vector[double] sums = vector[double](2 * p), buffer = vector[double](2 * BLOCK * p)
    cdef Window risk = Window(&rows[0, 0], &weights[0, 0], &sums[0], 0, p, n, n)
    cdef Window near = Window(&rows[0, 0], &weights[1, 0], &sums[p], 0, p, n, n)
    cdef double* jumps = &buffer[0]
    cdef double* gaps = &buffer[BLOCK * p]
    cdef double one = 1, by_risk, by_near, mean
    total = np.zeros((p, p))
    cdef double[:, ::1] out = total
    with nogil:
        # From the back, so that a small risk set is never found by subtraction.
        for j in reversed(range(count)):
            if not 0 <= places[0, j] < n:
                raise ValueError("An event's row is out of range.")
            slide_back(&risk, places[1, j], n)
            slide_back(&near, places[2, j], places[3, j])
            by_risk, by_near = 1 / risk.total, 1 / near.total
            for k in range(p):
                mean = by_risk * risk.sums[k]
                jumps[held * p + k] = shares[j] * (rows[places[0, j], k] - mean)
                gaps[held * p + k] = by_near * near.sums[k] - mean
            held += 1
            if held == BLOCK or j == 0:
                dgemm("N", "T", &p, &p, &held, &one, gaps, &p, jumps, &p, &one, &out[0, 0], &p)
                held = 0
    return total
