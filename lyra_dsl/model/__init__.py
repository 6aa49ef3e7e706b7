"""The graph that a world compiles to."""
