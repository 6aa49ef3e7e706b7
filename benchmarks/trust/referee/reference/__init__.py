"""A world's truths by the definitions in the manual, with no rule and none of Lyra's code.

Rows are gone through one by one. In each, a value is an array over the outcomes of the noise, which are all of them
where they are few, and otherwise a simulated sample.
"""

from benchmarks.trust.referee.reference.answers import Answer, Reference, UndecidedError
from benchmarks.trust.referee.reference.questions import NEVER

__all__ = ["NEVER", "Answer", "Reference", "UndecidedError"]
