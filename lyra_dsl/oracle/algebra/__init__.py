"""Canonical forms of expressions, in which equal terms cancel."""
