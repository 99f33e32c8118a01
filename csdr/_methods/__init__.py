"""The pipeline, and each method's way from moments to a fit."""
