"""Tools for people who write and review worlds."""
