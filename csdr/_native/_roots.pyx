# cython: boundscheck=False, wraparound=False, cdivision=True
"""Roy's test of the largest canonical correlation, which every default fit runs."""

from libc.math cimport asin, cbrt, log, sin, sqrt, tan
from scipy.special.cython_special cimport gammaincc

# Tracy and Widom's law as a shifted gamma (Chiani, 2014).
cdef double SHAPE = 46.446, SCALE = 0.186054, SHIFT = 9.84801


cpdef double largest_root(double root, double n, double p, double q) noexcept nogil:
    cdef double total = n - 2
    cdef double gamma = 2 * asin(sqrt((min(p, q) - 0.5) / total))
    cdef double phi = 2 * asin(sqrt((max(p, q) - 0.5) / total))
    cdef double centre = 2 * log(tan((phi + gamma) / 2)), both = total * sin(phi + gamma)
    cdef double spread = cbrt(16 / (both * both * sin(phi) * sin(gamma)))
    root = min(max(root, 1e-300), 1 - 1e-9)
    return gammaincc(SHAPE, max((log(root / (1 - root)) - centre) / spread + SHIFT, 0) / SCALE)
