"""A mean as seen from a typical row: its levels written out, and its conditions taken in."""
