"""What generated samplers call. It needs NumPy, SciPy and pandas alone."""
