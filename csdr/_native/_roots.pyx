# cython: boundscheck=False, wraparound=False, cdivision=True
"""Roy's test of the largest canonical correlation, which every default fit runs."""

from libc.math cimport asin, cbrt, log, sin, sqrt, tan
from scipy.special.cython_special cimport gammaincc

import numpy as np

# Tracy and Widom's law as a shifted gamma (Chiani, 2014).
cdef double SHAPE = 46.446, SCALE = 0.186054, SHIFT = 9.84801
# Beyond this many rows, evidence for a second or later direction grows only as sqrt(n): an X that
# is not normal inflates the null roots a little, and enough rows would detect that.
cdef double FULL_CREDIT_ROWS = 500


cdef double largest_root(double root, double n, double p, double q) noexcept nogil:
    """The p-value, by Johnstone's (2008) approximation."""
    cdef double total = n - 2
    cdef double gamma = 2 * asin(sqrt((min(p, q) - 0.5) / total))
    cdef double phi = 2 * asin(sqrt((max(p, q) - 0.5) / total))
    cdef double centre = 2 * log(tan((phi + gamma) / 2)), both = total * sin(phi + gamma)
    cdef double spread = cbrt(16 / (both * both * sin(phi) * sin(gamma)))
    root = min(max(root, 1e-300), 1 - 1e-9)
    return gammaincc(SHAPE, max((log(root / (1 - root)) - centre) / spread + SHIFT, 0) / SCALE)


def count_roots(const double[:, :, :] roots, const Py_ssize_t[:, :] sizes, Py_ssize_t other, double n):
    if sizes.shape[0] != roots.shape[0] or sizes.shape[1] != roots.shape[1]:
        raise ValueError("There must be a size for each test.")
    ranks = np.zeros(roots.shape[0], np.intp)
    cdef Py_ssize_t[::1] out = ranks
    cdef Py_ssize_t j, k, test, tests, size
    cdef double least, credit
    with nogil:
        for j in range(roots.shape[0]):
            for k in range(min(roots.shape[2], other)):
                least, tests, credit = 1, 0, min(sqrt(FULL_CREDIT_ROWS / n), 1) if k else 1
                for test in range(roots.shape[1]):
                    size = sizes[j, test]
                    if k < size and size + other < n - 1:
                        tests += 1
                        least = min(
                            least, largest_root(credit * roots[j, test, k], n - k, size - k, other - k)
                        )
                if tests == 0 or least * tests >= 1 / sqrt(n):
                    break
                out[j] = k + 1
    return ranks
