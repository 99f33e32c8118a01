"""Null laws, tests, and the choice of dimension."""
