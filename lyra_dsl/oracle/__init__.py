"""Ground truths.

`nested` takes a truth apart into means, and `solver` answers them. For each, `plan` writes it out by `rows` and applies
the `rules`, both in the forms of `algebra`. `refusals` decides whether there may be a number, and `numeric` finds one
for each integral that is left. `oracle` has `crosscheck` hold the result to plain simulation before it returns it.
"""

from lyra_dsl.oracle.oracle import Oracle

__all__ = ["Oracle"]
