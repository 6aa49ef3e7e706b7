"""Ground truths.

`oracle` takes a truth apart into means, and `solver` answers them. For each, `plan` follows a typical row through the
levels and applies the `rules`; `validity` and `existence` decide whether there may be a number; and `settle` gets
numbers from `numeric` for the integrals that are left.
"""

from lyra_dsl.oracle.oracle import Oracle

__all__ = ["Oracle"]
