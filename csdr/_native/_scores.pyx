# cython: boundscheck=False, wraparound=False, cdivision=True
"""The soft envelope's elementwise transforms, each in one loop and with no temporaries."""

from libc.math cimport isnan, sqrt

from csdr._native._search cimport count_below


cdef int check_length(Py_ssize_t first, Py_ssize_t second) except -1:
    if first != second:
        raise ValueError("The arrays' lengths differ.")
    return 0


def robust_z(const double[::1] values, double centre, double spread, double bound, double[::1] out):
    check_length(values.shape[0], out.shape[0])
    cdef double z
    cdef Py_ssize_t i
    with nogil:
        for i in range(values.shape[0]):
            z = min(max((values[i] - centre) / spread, -bound), bound)
            out[i] = 0 if isnan(values[i]) else z


def soft_clip(const double[::1] z, double bound, double[::1] out):
    check_length(z.shape[0], out.shape[0])
    cdef double inverse = 1 / (bound * bound)
    cdef Py_ssize_t i
    with nogil:
        for i in range(z.shape[0]):
            out[i] = z[i] / sqrt(1 + inverse * z[i] * z[i])


def rank_scores(
    const double[::1] values,
    const double[::1] knots,
    const double[::1] rank_at_knots,
    const double[::1] cosine_at_knots,
    double[::1] rank,
    double[:, ::1] waves,
):
    cdef Py_ssize_t size = values.shape[0], last = knots.shape[0] - 1, i, k, low
    for i in (rank.shape[0], waves.shape[1]):
        check_length(size, i)
    for i in (rank_at_knots.shape[0], cosine_at_knots.shape[0]):
        check_length(last + 1, i)
    if last < 1 or waves.shape[0] < 2:
        raise ValueError("There must be at least two knots and two waves.")
    cdef double share
    cdef double* cosine = &waves[0, 0]
    with nogil:
        for i in range(size):
            low = count_below(&knots[1], last - 1, values[i])
            share = min(max((values[i] - knots[low]) / (knots[low + 1] - knots[low]), 0), 1)
            rank[i] = rank_at_knots[low] + share * (rank_at_knots[low + 1] - rank_at_knots[low])
            cosine[i] = cosine_at_knots[low] + share * (cosine_at_knots[low + 1] - cosine_at_knots[low])
        for i in range(size):
            waves[1, i] = 2 * cosine[i] * cosine[i] - 1
        for k in range(2, waves.shape[0]):  # Chebyshev's recurrence
            for i in range(size):
                waves[k, i] = 2 * cosine[i] * waves[k - 1, i] - waves[k - 2, i]
