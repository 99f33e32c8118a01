# cython: boundscheck=False, wraparound=False, cdivision=True
"""Integer labels: from users' levels, from pairs of labels, and from draws of rows."""

from libc.math cimport exp, isnan
from libc.stdint cimport int32_t, int64_t
from libcpp.string_view cimport string_view
from libcpp.unordered_map cimport unordered_map
from libcpp.vector cimport vector

import numpy as np


def code_objects(object[:] values):
    labels = np.empty(values.shape[0], np.int32)
    cdef int32_t[::1] out = labels
    cdef dict codes = {}
    cdef Py_ssize_t i
    for i in range(values.shape[0]):
        code = codes.get(values[i])
        if code is None:
            code = codes[values[i]] = len(codes)
        out[i] = code
    return labels, list(codes)


def code_text(text):
    text = np.ascontiguousarray(text)
    cdef const unsigned char[:, ::1] data = text.view(np.uint8).reshape(len(text), text.itemsize)
    labels = np.empty(data.shape[0], np.int32)
    cdef int32_t[::1] out = labels
    cdef unordered_map[string_view, int32_t] codes  # from 1, since a new entry is 0
    cdef vector[Py_ssize_t] first_rows
    cdef int32_t* code
    cdef Py_ssize_t i
    with nogil:
        for i in range(data.shape[0]):
            code = &codes[string_view(<const char*>&data[i, 0], data.shape[1])]
            if code[0] == 0:
                first_rows.push_back(i)
                code[0] = first_rows.size()
            out[i] = code[0] - 1
    return labels, text[first_rows].tolist()


def combine(const int32_t[::1] major, const int32_t[::1] minor):
    cdef Py_ssize_t size = major.shape[0], i, count = 0
    cdef int32_t least = 0, last_major = 0, last_minor = 0
    if minor.shape[0] != size:
        raise ValueError("The labels must have the same length.")
    for i in range(size):
        least = min(least, major[i], minor[i])
        last_major, last_minor = max(last_major, major[i]), max(last_minor, minor[i])
    if least < 0:
        raise ValueError("Labels cannot be negative.")
    cdef int64_t step = <int64_t>last_minor + 1, pairs = step * (<int64_t>last_major + 1)
    if pairs > 4 * size + 1024:  # a table of all pairs would outgrow the data
        keys = np.asarray(major, np.int64) * step + minor
        _, rows, labels = np.unique(keys, return_index=True, return_inverse=True)
        return labels.astype(np.int32), rows

    labels = np.empty(size, np.int32)
    rows = np.empty(min(pairs, size), np.intp)
    cdef int32_t[::1] out = labels
    cdef Py_ssize_t[::1] row_of = rows
    cdef vector[Py_ssize_t] table = vector[Py_ssize_t](pairs, -1)
    with nogil:
        for i in range(size):
            table[major[i] * step + minor[i]] = i
        for i in range(pairs):
            if table[i] >= 0:
                row_of[count], table[i] = table[i], count
                count += 1
        for i in range(size):
            out[i] = table[major[i] * step + minor[i]]
    return labels, rows[:count].copy()


def constant_in_cells(const double[::1] values, const int32_t[::1] cells, const double[::1] keys):
    cdef Py_ssize_t i
    if values.shape[0] != cells.shape[0]:
        raise ValueError("There must be a cell for each value.")
    for i in range(values.shape[0]):
        if not 0 <= cells[i] < keys.shape[0]:
            raise ValueError("A cell is out of range.")
        if values[i] != keys[cells[i]] and not (isnan(values[i]) and isnan(keys[cells[i]])):
            return False
    return True


def count_draws(const int64_t[:, ::1] draws, double[:, ::1] out):
    cdef Py_ssize_t resample, i
    if out.shape[0] != draws.shape[0] or out.shape[1] != draws.shape[1]:
        raise ValueError("The counts must have the shape of the draws.")
    with nogil:
        for resample in range(draws.shape[0]):
            for i in range(draws.shape[1]):
                out[resample, i] = 0
            for i in range(draws.shape[1]):
                if not 0 <= draws[resample, i] < draws.shape[1]:
                    raise ValueError("A draw is out of range.")
                out[resample, draws[resample, i]] += 1


def count_arrivals(const double[::1] uniforms, Py_ssize_t size):
    counts = np.zeros(size)
    cdef double[::1] out = counts
    cdef double[2] products = [0, 1]
    cdef double limit = exp(-1)
    cdef Py_ssize_t i = 0, filled = 0, arrivals = 0, ended = 1
    with nogil:
        # Knuth's method, without the branch that would be mispredicted once a count.
        while filled < size and i < uniforms.shape[0]:
            products[0] = products[ended] * uniforms[i]
            ended = products[0] <= limit
            out[filled] = arrivals
            arrivals = (arrivals + 1) & (ended - 1)
            filled += ended
            i += 1
    return counts


def take_systematically(const double[::1] sizes, double step):
    cdef double reached = step / 2
    cdef vector[Py_ssize_t] rows
    cdef Py_ssize_t i = 0
    with nogil:
        while i < sizes.shape[0]:
            reached += min(sizes[i], step)
            i += 1
            while reached < step and i < sizes.shape[0]:  # no call here, so all stays in registers
                reached += min(sizes[i], step)
                i += 1
            if reached >= step:
                rows.push_back(i - 1)
                reached -= step
    return np.array(rows, np.intp)


def count(const int32_t[::1] labels):
    cdef int32_t largest = -1
    cdef Py_ssize_t i
    for i in range(labels.shape[0]):
        largest = max(largest, labels[i])
    return largest + 1
