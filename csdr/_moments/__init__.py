"""The one pass over X, its sources, and the whitened moments that it leaves."""
