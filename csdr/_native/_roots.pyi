from csdr._support.typing import Floats, Indices

def count_roots(roots: Floats, sizes: Indices, other: int, n: float) -> Indices:
    """For each response, Roy's test of each rank in turn, at the level 1 / sqrt(n).

    `roots[j, t]` has the squared canonical correlations of `sizes[j, t]` variables with `other`
    ones, in n rows. The tests t that reach a rank share its level.
    """
