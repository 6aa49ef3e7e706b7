"""Random worlds, grown from the language's grammar with no regard to what the oracle has rules for.

Any production may stand wherever its kind of value and its levels fit, so every construct can meet every other. The
worlds are valid by construction: a probability is one, an id exists, and a group that may be empty is guarded.
"""

from benchmarks.trust.referee.generator.worlds import random_world

__all__ = ["random_world"]
