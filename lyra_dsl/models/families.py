"""The families of models. Each is one record, whose log-likelihood gives its estimating equations.

A family sees a row's responses and its predictors: the linear predictor with its offset, and then any ancillary
parameters. So it is differentiated once, however many coefficients a model has.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from lyra_dsl.analysis.derivatives import derivative
from lyra_dsl.ir import ZERO, Argument, Clip, Gt, Node, Where
from lyra_dsl.ir.rewrite import rewritten
from lyra_dsl.library import Exp, Log, LogGamma, NormalCdf, Sigmoid
from lyra_dsl.library.constraints import FINITE, NOT_NEGATIVE, POSITIVE, PROBABILITY, Constraint
from lyra_dsl.runtime.kernels import Array

Nodes = Sequence[Node]

# Past this the square of the normal density underflows, and the probability is within 1e-137 of 0 or 1.
_FARTHEST_PROBIT = 25


@dataclass(frozen=True)
class Family:
    """The responses are `(y,)`, or `(start, stop, event)` for a survival model."""

    name: str
    log_likelihood: Callable[[Nodes, Nodes], Node] | None  # of one row; None for Cox's partial likelihood
    mean: Callable[[Nodes], Node] | None  # of the response, from the predictors
    response: Constraint  # on `y` or `stop`
    ancillary: tuple[str, ...] = ()  # the names of its parameters other than the coefficients
    is_survival: bool = False
    is_linear: bool = False  # its equations are linear in the coefficients
    has_dispersion: bool = False  # its classical variance is scaled by that of the residuals
    takes_instruments: bool = False
    is_canonical: bool = False  # its score is the response less the mean
    is_symmetric: bool = False  # a response of 1 counts as one of 0 does at the opposite predictor
    reach: float | None = None  # a linear predictor that is farther from 0 counts as this far
    # From the response's mean and the variance that least squares explains: a rough intercept at the columns' means,
    # and a factor for the slopes of least squares. It only saves steps.
    guess: Callable[[Array, Array], tuple[Array, Array]] | None = None

    @property
    def has_intercept(self) -> bool:
        """A baseline hazard takes its place."""
        return self.log_likelihood is not None

    def scores(self, responses: Nodes, predictors: Nodes) -> list[Node]:
        """The log-likelihood's derivative in each predictor."""
        symbols, scores, _ = _derived(self, tuple(each is ZERO for each in responses))
        return rewritten(scores, dict(zip(symbols, [*responses, *predictors], strict=True)))

    def curvatures(self, responses: Nodes, predictors: Nodes) -> list[list[Node]]:
        """Each score's derivative in each predictor."""
        symbols, _, curvatures = _derived(self, tuple(each is ZERO for each in responses))
        return [rewritten(row, dict(zip(symbols, [*responses, *predictors], strict=True))) for row in curvatures]

    def __reduce__(self) -> tuple[object, ...]:
        return _family, (self.name,)

    def __repr__(self) -> str:
        return self.name


def _family(name: str) -> Family:
    return FAMILIES[name]


@cache
def _derived(family: Family, is_zero: tuple[bool, ...]) -> tuple[list[Argument], list[Node], list[list[Node]]]:
    """The symbols of the responses and predictors, and the first and second derivatives in those of the predictors."""
    assert family.log_likelihood
    responses = [Argument(f"#response {place}") for place in range(len(is_zero))]
    predictors = [Argument(f"#predictor {place}") for place in range(1 + len(family.ancillary))]
    known = [ZERO if zero else symbol for symbol, zero in zip(responses, is_zero, strict=True)]
    scores = [derivative(family.log_likelihood(known, predictors), each) for each in predictors]
    places = range(len(predictors))
    curvatures = [[derivative(scores[min(i, j)], predictors[max(i, j)]) for j in places] for i in places]
    held = {predictors[0]: Clip(predictors[0], -family.reach, family.reach)} if family.reach else {}
    return responses + predictors, rewritten(scores, held), [rewritten(row, held) for row in curvatures]


def _of(function: Callable[[Node], Node]) -> Callable[[Nodes], Node]:
    """That function of the linear predictor."""
    return lambda predictors: function(predictors[0])


def _least_squares(responses: Nodes, predictors: Nodes) -> Node:
    return -((responses[0] - predictors[0]) ** 2) / 2


def _binary(chance: Callable[[Node], Node]) -> Callable[[Nodes, Nodes], Node]:
    """For a link that is symmetric about a half."""
    return lambda y, eta: y[0] * Log(chance(eta[0])) + (1 - y[0]) * Log(chance(-eta[0]))


def _discriminant(mean: Array, explained: Array, factor: float = 1) -> tuple[Array, Array]:
    """Fisher's linear discriminant, which is the logistic model where the columns are normal in each class."""
    variance = mean * (1 - mean)
    scale = 1 / (variance - explained)
    return factor * (np.log(mean / (1 - mean)) + (mean - 0.5) * scale * explained / variance), factor * scale


_probit_guess = partial(_discriminant, factor=0.6)  # Phi(0.6*x) is about sigmoid(x)


def _poisson(responses: Nodes, predictors: Nodes) -> Node:
    return responses[0] * predictors[0] - Exp(predictors[0])


def _exponential(responses: Nodes, predictors: Nodes) -> Node:
    start, stop, event = responses
    return event * predictors[0] - Exp(predictors[0]) * (stop - start)


def _weibull(responses: Nodes, predictors: Nodes) -> Node:
    """The hazard is shape * t^(shape - 1) * exp(eta)."""
    (start, stop, event), (eta, log_shape) = responses, predictors
    shape = Exp(log_shape)
    before = ZERO if start is ZERO else Where(Gt(start, 0), Exp(eta + shape * Log(start)), 0)
    return event * (eta + log_shape + (shape - 1) * Log(stop)) - Exp(eta + shape * Log(stop)) + before


def _weibull_mean(predictors: Nodes) -> Node:
    eta, inverse_shape = predictors[0], Exp(-predictors[1])
    return Exp(LogGamma(1 + inverse_shape) - eta * inverse_shape)


FAMILIES = {
    family.name: family
    for family in [
        Family("linear", _least_squares, lambda eta: eta[0], FINITE, is_linear=True, has_dispersion=True),
        Family("logistic", _binary(Sigmoid), _of(Sigmoid), PROBABILITY, is_canonical=True, guess=_discriminant),
        Family(
            "probit",
            _binary(NormalCdf),
            _of(NormalCdf),
            PROBABILITY,
            is_symmetric=True,
            reach=_FARTHEST_PROBIT,
            guess=_probit_guess,
        ),
        Family("poisson", _poisson, _of(Exp), NOT_NEGATIVE, is_canonical=True),
        Family("cox", None, None, FINITE, is_survival=True),
        Family("weibull", _weibull, _weibull_mean, POSITIVE, ancillary=("log_shape",), is_survival=True),
        Family("exponential", _exponential, lambda eta: Exp(-eta[0]), NOT_NEGATIVE, is_survival=True),
        Family(
            "iv",
            _least_squares,
            lambda eta: eta[0],
            FINITE,
            is_linear=True,
            has_dispersion=True,
            takes_instruments=True,
        ),
    ]
}
