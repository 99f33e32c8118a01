"""The scikit-learn classes: parameters, fitted attributes, pickles and reports."""
