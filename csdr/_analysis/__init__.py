"""Functions that take an estimator and its data."""
