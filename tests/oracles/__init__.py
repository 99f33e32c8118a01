"""Independent versions of the methods, in plain NumPy. The benchmarks race against them too."""
