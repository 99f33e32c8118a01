"""X, y, W and the weights, as users hold them."""
