# cython: boundscheck=False, wraparound=False, cdivision=True
"""The soft envelope's elementwise transforms, each in one loop and with no temporaries."""

from libc.math cimport M_PI, cos, isnan, sqrt
from libcpp.vector cimport vector

from csdr._native._search cimport count_below


cdef int check_length(Py_ssize_t first, Py_ssize_t second) except -1:
    if first != second:
        raise ValueError("The arrays' lengths differ.")
    return 0


def robust_z(
    const double[:, ::1] values,
    const double[::1] centres,
    const double[::1] spreads,
    double bound,
    double[:, ::1] out,
):
    cdef Py_ssize_t i, j
    for j in (centres.shape[0], spreads.shape[0], out.shape[0]):
        check_length(values.shape[0], j)
    check_length(values.shape[1], out.shape[1])
    cdef double z, centre, spread
    with nogil:
        for j in range(values.shape[0]):
            centre, spread = centres[j], spreads[j]
            for i in range(values.shape[1]):
                z = min(max((values[j, i] - centre) / spread, -bound), bound)
                out[j, i] = 0 if isnan(values[j, i]) else z


def soft_clip(const double[::1] z, double bound, double[::1] out):
    check_length(z.shape[0], out.shape[0])
    cdef double inverse = 1 / (bound * bound)
    cdef Py_ssize_t i
    with nogil:
        for i in range(z.shape[0]):
            out[i] = z[i] / sqrt(1 + inverse * z[i] * z[i])


cdef struct Knot:
    double rank, cosine


cdef int list_knots(
    const double* quantiles, Py_ssize_t count, vector[double]& places, vector[Knot]& knots
) except -1 nogil:
    """A value that fills several quantiles gets their middle rank."""
    cdef Py_ssize_t first = 0, after
    cdef double middle
    places.clear()
    knots.clear()
    for after in range(1, count + 1):
        if after == count or quantiles[after] != quantiles[first]:
            middle = (first + after) / (2.0 * count)
            places.push_back(quantiles[first])
            knots.push_back(Knot(middle, cos(M_PI * middle)))
            first = after
    return 0


def rank_scores(
    const double[:, ::1] values,
    const double[:, ::1] quantiles,
    double[:, ::1] ranks,
    double[:, :, ::1] waves,
):
    cdef Py_ssize_t size = values.shape[1], i, j, k, low
    for j in (quantiles.shape[0], ranks.shape[0], waves.shape[0]):
        check_length(values.shape[0], j)
    for i in (ranks.shape[1], waves.shape[2]):
        check_length(size, i)
    if waves.shape[1] < 2:
        raise ValueError("There must be at least two waves.")
    cdef vector[double] places
    cdef vector[Knot] knots
    cdef double share
    cdef double* cosine
    with nogil:
        for j in range(values.shape[0]):
            list_knots(&quantiles[j, 0], quantiles.shape[1], places, knots)
            if knots.size() < 2:
                continue
            cosine = &waves[j, 0, 0]
            for i in range(size):
                low = count_below(&places[1], places.size() - 2, values[j, i])
                share = (values[j, i] - places[low]) / (places[low + 1] - places[low])
                share = min(max(share, 0), 1)
                ranks[j, i] = knots[low].rank + share * (knots[low + 1].rank - knots[low].rank)
                cosine[i] = knots[low].cosine + share * (knots[low + 1].cosine - knots[low].cosine)
            for i in range(size):
                waves[j, 1, i] = 2 * cosine[i] * cosine[i] - 1
            for k in range(2, waves.shape[1]):  # Chebyshev's recurrence
                for i in range(size):
                    waves[j, k, i] = 2 * cosine[i] * waves[j, k - 1, i] - waves[j, k - 2, i]
