cdef inline size_t count_below(const double* edges, size_t size, double value) noexcept nogil:
    """Binary search with no branch on the data."""
    cdef size_t first = 0, half
    while size > 1:
        half = size // 2
        first += half * (edges[first + half - 1] < value)
        size -= half
    return first + (size == 1 and edges[first] < value)
