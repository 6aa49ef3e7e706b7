"""A compiler for causal worlds."""
