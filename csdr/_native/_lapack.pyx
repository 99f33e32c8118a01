"""Hands SciPy's BLAS and LAPACK to the C++ core, so that building needs no such library."""

from cpython.pycapsule cimport PyCapsule_New
from scipy.linalg cimport cython_blas, cython_lapack


cdef extern from "core/lapack.hpp" namespace "csdr::lapack":
    struct Routines:
        void (*dgemm)(char*, char*, int*, int*, int*, double*, double*, int*, double*, int*,
                      double*, double*, int*) noexcept nogil
        void (*dsyrk)(char*, char*, int*, int*, double*, double*, int*, double*, double*,
                      int*) noexcept nogil
        void (*dsyevd)(char*, char*, int*, double*, int*, double*, double*, int*, int*, int*,
                       int*) noexcept nogil
        void (*dpstrf)(char*, int*, double*, int*, int*, int*, double*, double*,
                       int*) noexcept nogil
        void (*dpotrf)(char*, int*, double*, int*, int*) noexcept nogil
        void (*dtrtri)(char*, char*, int*, double*, int*, int*) noexcept nogil
        void (*dgels)(char*, int*, int*, int*, double*, int*, double*, int*, double*, int*,
                      int*) noexcept nogil


cdef Routines table
table.dgemm = cython_blas.dgemm
table.dsyrk = cython_blas.dsyrk
table.dsyevd = cython_lapack.dsyevd
table.dpstrf = cython_lapack.dpstrf
table.dpotrf = cython_lapack.dpotrf
table.dtrtri = cython_lapack.dtrtri
table.dgels = cython_lapack.dgels

routines = PyCapsule_New(&table, NULL, NULL)
