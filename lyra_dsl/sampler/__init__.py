"""NumPy code generation."""
