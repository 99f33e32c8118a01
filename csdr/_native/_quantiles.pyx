# cython: boundscheck=False, wraparound=False, cdivision=True
"""Weighted order statistics by selection, and the slice edges that follow from them."""

from libc.math cimport INFINITY, ceil, isnan, nextafter
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy
from libcpp.algorithm cimport sort
from libcpp.utility cimport pair
from libcpp.vector cimport vector

from csdr._native._search cimport count_below

import numpy as np

ctypedef pair[double, double] Item  # a value and its weight

cdef enum:
    SORTED_BELOW = 24  # items; above it a histogram of the values' bits is quicker
    FEW_EDGES = 16
    MOST_BUCKETS = 1 << 17


cdef struct Column:
    const double* values  # NaN is missing
    const double* weights  # NULL if all are 1
    Py_ssize_t size


cdef struct Crossing:
    double target
    double value  # the first at which the cumulative weight reaches the target
    double below  # the weight of all smaller values
    double through  # with that of the value itself


cdef Column view(const double[::1] values, const double[::1] weights) except *:
    if values.shape[0] == 0 or (weights is not None and weights.shape[0] != values.shape[0]):
        raise ValueError("There must be at least one value, and one weight for each.")
    cdef Column column = Column(&values[0], NULL, values.shape[0])
    if weights is not None:
        column.weights = &weights[0]
    return column


cdef inline double weight_at(Column column, Py_ssize_t i) noexcept nogil:
    return 1 if column.weights == NULL else column.weights[i]


cdef inline uint64_t ordered_bits(double value) noexcept nogil:
    """An integer that sorts as the value does."""
    cdef uint64_t bits
    value += 0.0  # -0.0 becomes 0.0
    memcpy(&bits, &value, sizeof(bits))
    return bits ^ ((0 - (bits >> 63)) | (<uint64_t>1 << 63))


cdef int cross_by_sorting(
    Column column, double below, Crossing* found, Py_ssize_t count
) except -1 nogil:
    cdef vector[Item] items
    cdef size_t i, first = 0
    cdef Py_ssize_t k = 0
    cdef double through
    items.reserve(column.size)
    for i in range(<size_t>column.size):
        if not isnan(column.values[i]):
            items.push_back(Item(column.values[i], weight_at(column, i)))
    sort(items.begin(), items.end())
    while k < count and first < items.size():
        i, through = first, below
        while i < items.size() and items[i].first == items[first].first:
            through += items[i].second
            i += 1
        while k < count and (through >= found[k].target or i == items.size()):
            found[k] = Crossing(found[k].target, items[first].first, below, through)
            k += 1
        first, below = i, through
    return 0


cdef bint is_sorted(Column column) noexcept nogil:
    """And has no NaN."""
    cdef Py_ssize_t i
    for i in range(1, column.size):
        if not column.values[i - 1] <= column.values[i]:
            return False
    return True


cdef void cross_by_place(
    Column column, double below, Crossing* found, Py_ssize_t count
) noexcept nogil:
    """For sorted values without weights."""
    cdef const double* values = column.values
    cdef Py_ssize_t k, first, after
    for k in range(count):
        first = <Py_ssize_t>min(max(ceil(found[k].target - below) - 1, 0), column.size - 1)
        after = first + 1
        if first > 0 and values[first - 1] == values[first]:
            first = count_below(values, first, values[first])
        if after < column.size and values[after] == values[first]:
            after = count_below(values, column.size, nextafter(values[first], INFINITY))
        found[k] = Crossing(found[k].target, values[first], below + first, below + after)


cdef int cross(
    Column column, double below, Crossing* found, Py_ssize_t count, bint outermost=True
) except -1 nogil:
    """Find the crossings of ascending targets, looking only into the buckets that hold one."""
    if column.size < SORTED_BELOW:
        return cross_by_sorting(column, below, found, count)
    if column.weights == NULL and is_sorted(column):
        cross_by_place(column, below, found, count)
        return 0
    cdef uint64_t low = <uint64_t>-1, high = 0, bits
    cdef Py_ssize_t i, k, bucket
    cdef double value = 0, through = below
    if outermost and column.size > MOST_BUCKETS:  # not worth a pass to narrow the range
        low, high = high, low
    else:
        for i in range(column.size):
            if not isnan(column.values[i]):
                value = column.values[i]
                bits = ordered_bits(value)
                low, high = min(low, bits), max(high, bits)
    if low >= high:
        through += total_weight(column)
        for k in range(count):
            found[k] = Crossing(found[k].target, value, below, through)
        return 0

    cdef int shift = 0
    while (high - low) >> shift >= <uint64_t>min(2 * column.size, <Py_ssize_t>MOST_BUCKETS):
        shift += 1
    cdef vector[double] histogram = vector[double](((high - low) >> shift) + 1)
    for i in range(column.size):
        if not isnan(column.values[i]):
            histogram[(ordered_bits(column.values[i]) - low) >> shift] += weight_at(column, i)

    cdef vector[int32_t] slot_of = vector[int32_t](histogram.size(), -1)
    cdef vector[pair[Py_ssize_t, double]] slots  # the first target in each, and the weight below
    cdef Py_ssize_t last = histogram.size() - 1
    while last > 0 and histogram[last] == 0:
        last -= 1
    k = 0
    for bucket in range(last + 1):
        below, through = through, INFINITY if bucket == last else through + histogram[bucket]
        if k < count and through >= found[k].target and histogram[bucket] > 0:
            slot_of[bucket] = slots.size()
            slots.push_back(pair[Py_ssize_t, double](k, below))
            while k < count and through >= found[k].target:
                k += 1

    cdef vector[vector[double]] values, weights
    values.resize(slots.size())
    weights.resize(slots.size())
    for i in range(column.size):
        if not isnan(column.values[i]):
            k = slot_of[(ordered_bits(column.values[i]) - low) >> shift]
            if k >= 0:
                values[k].push_back(column.values[i])
                if column.weights != NULL:
                    weights[k].push_back(column.weights[i])
    for k in range(<Py_ssize_t>slots.size() - 1, -1, -1):
        i = slots[k].first
        cross(gathered(values[k], weights[k]), slots[k].second, found + i, count - i, False)
        count = i
    return 0


cdef inline Column gathered(vector[double]& values, vector[double]& weights) noexcept nogil:
    cdef Column column
    column.values, column.size = values.data(), values.size()
    column.weights = NULL
    if not weights.empty():
        column.weights = weights.data()
    return column


cdef double total_weight(Column column) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t i, present = 0
    if column.weights == NULL:
        for i in range(column.size):
            present += not isnan(column.values[i])
        return present
    for i in range(column.size):
        total += 0 if isnan(column.values[i]) else column.weights[i]
    return total


cdef int list_distinct(Column column, size_t limit, vector[double]& distinct) except -1 nogil:
    """List the distinct values in order, or return 0 as soon as there are more than `limit`."""
    cdef Py_ssize_t i
    cdef size_t place
    cdef double value
    for i in range(column.size):
        value = column.values[i]
        place = count_below(distinct.data(), distinct.size(), value)
        if place < distinct.size() and distinct[place] == value:
            continue
        if not isnan(value) and weight_at(column, i) > 0:
            if distinct.size() == limit:
                return 0
            distinct.insert(distinct.begin() + place, value)
    return 1


cdef int find_edges(Column column, Py_ssize_t n_slices, vector[double]& edges) except -1 nogil:
    if list_distinct(column, n_slices, edges):
        if not edges.empty():
            edges.pop_back()
        return 0
    edges.clear()
    cdef double total = total_weight(column), last_cut = 0, cut
    cdef double rounding = 1e-13 * total
    cdef vector[Crossing] found = vector[Crossing](n_slices - 1)
    cdef Crossing at
    cdef Py_ssize_t h
    cdef bint lower
    for h in range(1, n_slices):
        found[h - 1].target = h * total / n_slices
    cross(column, 0, found.data(), found.size())
    for at in found:
        lower = at.below > 0 and (
            at.target - at.below <= at.through - at.target + rounding
            or at.through >= total - rounding
        )
        cut = at.below if lower else at.through
        if cut > last_cut + rounding:
            edges.push_back(nextafter(at.value, -INFINITY) if lower else at.value)
            last_cut = cut
    return 0


cdef to_array(vector[double]& values):
    array = np.empty(values.size())
    cdef double[::1] out = array
    if not values.empty():
        memcpy(&out[0], values.data(), values.size() * sizeof(double))
    return array


def slice_edges(const double[::1] values, const double[::1] weights, Py_ssize_t n_slices):
    cdef Column column = view(values, weights)
    cdef vector[double] edges
    with nogil:
        find_edges(column, max(n_slices, 1), edges)
    return to_array(edges)


def few_distinct(const double[::1] values, Py_ssize_t limit):
    cdef Column column = view(values, None)
    cdef vector[double] distinct
    return to_array(distinct) if list_distinct(column, limit, distinct) else None


def quantiles(const double[:, ::1] values, const double[::1] weights, Py_ssize_t count):
    if values.shape[0] == 0:
        raise ValueError("There must be a row of values.")
    cdef Column column = view(values[0], weights)
    cdef vector[Crossing] found = vector[Crossing](count)
    knots = np.empty((values.shape[0], count))
    cdef double[:, ::1] out = knots
    cdef double total
    cdef Py_ssize_t j, k
    with nogil:
        for j in range(values.shape[0]):
            column.values = &values[j, 0]
            total = total_weight(column)
            if not total > 0:
                raise ValueError("There must be a value that is not missing.")
            for k in range(count):  # rounding must not pass a gap
                found[k].target = ((k + 0.5) / count - 1e-13) * total
            cross(column, 0, found.data(), found.size())
            for k in range(count):
                out[j, k] = found[k].value
    return knots


def label(const double[::1] values, const double[::1] edges):
    labels = np.empty(values.shape[0], np.int32)
    cdef int32_t[::1] out = labels
    if values.shape[0]:
        with nogil:
            write_labels(&values[0], values.shape[0], &edges[0], edges.shape[0], &out[0])
    return labels


def label_rows(
    const double[:, ::1] values, const double[:, ::1] ordered, const Py_ssize_t[::1] n_slices
):
    if not (ordered.shape[0] == n_slices.shape[0] == values.shape[0]) or (
        ordered.shape[1] != values.shape[1]
    ):
        raise ValueError("Each row must come sorted too, and with a number of slices.")
    labels = np.empty((values.shape[0], values.shape[1]), np.int32)
    cdef int32_t[:, ::1] out = labels
    cdef vector[double] edges
    cdef Column column = Column(NULL, NULL, values.shape[1])
    cdef Py_ssize_t j
    with nogil:
        for j in range(values.shape[0] if values.shape[1] else 0):
            column.values = &ordered[j, 0]
            edges.clear()
            find_edges(column, max(n_slices[j], 1), edges)
            write_labels(&values[j, 0], column.size, edges.data(), edges.size(), &out[j, 0])
    return labels


cdef void write_labels(
    const double* values, Py_ssize_t count, const double* edges, size_t size, int32_t* out
) noexcept nogil:
    cdef double[FEW_EDGES] padded
    cdef Py_ssize_t i
    cdef size_t k
    if size >= FEW_EDGES:
        for i in range(count):
            out[i] = size + 1 if isnan(values[i]) else count_below(edges, size, values[i])
    else:  # the usual case, with a search of fixed length
        for k in range(<size_t>FEW_EDGES):
            padded[k] = edges[k] if k < size else INFINITY
        for i in range(count):
            out[i] = size + 1 if isnan(values[i]) else count_in_few(padded, values[i])


cdef inline size_t count_in_few(const double* edges, double value) noexcept nogil:
    cdef size_t first = 8 * (edges[7] < value)
    first += 4 * (edges[first + 3] < value)
    first += 2 * (edges[first + 1] < value)
    return first + (edges[first] < value)


def label_within(
    const double[::1] values,
    const double[::1] weights,
    const int32_t[::1] groups,
    Py_ssize_t n_groups,
    Py_ssize_t n_slices,
):
    cdef Column column = view(values, weights)
    if groups.shape[0] != column.size or not 0 <= np.min(groups) <= np.max(groups) < n_groups:
        raise ValueError("There must be a group in range for each value.")
    labels = np.empty(column.size, np.int32)
    cdef int32_t[::1] out = labels
    cdef vector[vector[double]] members, member_weights, edges
    cdef Py_ssize_t i, g
    with nogil:
        members.resize(n_groups)
        member_weights.resize(n_groups)
        edges.resize(n_groups)
        for i in range(column.size):
            members[groups[i]].push_back(values[i])
            if column.weights != NULL:
                member_weights[groups[i]].push_back(weights[i])
        for g in range(n_groups):
            find_edges(gathered(members[g], member_weights[g]), max(n_slices, 1), edges[g])
        for i in range(column.size):
            out[i] = count_below(edges[groups[i]].data(), edges[groups[i]].size(), values[i])
    return labels
