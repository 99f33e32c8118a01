from csdr._support.typing import Floats, Indices

def sum_over_events(rows: Floats, weights: Floats, shares: Floats, places: Indices) -> Floats:
    """Return the sum over the terms of share * (z - r)(g - r)'.

    A term's places are (i, a, b, c), and the last three never fall from one term to the next.
    z is row i, r the mean of `rows[a:]` under `weights[0]`, and g that of `rows[b:c]` under
    `weights[1]`.
    """
