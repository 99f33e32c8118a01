def largest_root(root: float, n: float, p: float, q: float) -> float:
    """Return the p-value of the largest squared canonical correlation of p with q variables.

    It is Johnstone's (2008) approximation, for n rows.
    """
