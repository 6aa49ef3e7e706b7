"""One record for each distribution, function and link."""

from lyra_dsl.library import distributions
from lyra_dsl.library.distribution import DISTRIBUTIONS, Distribution
from lyra_dsl.library.evaluate import evaluate
from lyra_dsl.library.functions import FUNCTIONS, USER_FUNCTIONS, Function
from lyra_dsl.library.law import LAWS, Law
from lyra_dsl.library.links import LINKS, Link
from lyra_dsl.library.ranges import Ranges

__all__ = [
    "DISTRIBUTIONS",
    "FUNCTIONS",
    "LAWS",
    "LINKS",
    "USER_FUNCTIONS",
    "Distribution",
    "Function",
    "Law",
    "Link",
    "Ranges",
    "distributions",
    "evaluate",
]
