"""Fits a linear model without the dummies of its largest factors, where no one reads their coefficients.

Taking the factors' effects out of every other column leaves the other coefficients, the residuals and each row's
influence as they are (the Frisch-Waugh-Lovell theorem). The cost then hardly grows with the number of groups.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lyra_dsl.fitting.design import ModelSolution, Observations, Sensitivities, weighted
from lyra_dsl.fitting.group_effects import OneWayEffects, TwoWayEffects
from lyra_dsl.fitting.least_squares import LeastSquares
from lyra_dsl.fitting.linear_algebra import REDUNDANT, totals
from lyra_dsl.ir import ONE, Const, Eq, Kind, Node
from lyra_dsl.models import Coefficient, Fit, LinearPredictor
from lyra_dsl.runtime.ragged.rows import Array

_FEWEST_DUMMIES = 6  # that cost more than absorbing them
_WIDEST_SPAN = 10_000  # of a factor's values, which index a table


class Factor(NamedTuple):
    """The design's column at each of the `places` is `key == value`. Rows with none of the `values` are one group."""

    key: Node
    places: list[int]
    values: list[int]

    def groups(self, keys: Array) -> tuple[Array, int]:
        """Each row's group, and how many there are. The last is that without a dummy."""
        count, below = len(self.values), min(self.values) - 1
        table = np.full(max(self.values) - below + 2, count)
        table[np.subtract(self.values, below)] = range(count)
        return table.take(keys.astype(np.intp, copy=False) - below, mode="clip"), count + 1


class Absorbed(NamedTuple):
    """Up to two factors of a model, the larger first. They take the intercept too, and leave the places `kept`."""

    factors: list[Factor]
    kept: list[int]
    width: int

    @classmethod
    def of(cls, fit: Fit, steps: Collection[Node]) -> "Absorbed":
        """`steps` are all that may read the fit."""
        readers = [node for node in steps if isinstance(node, Coefficient | LinearPredictor) and node.fit is fit]
        read = {node.index if isinstance(node, Coefficient) else None for node in readers}
        pairs = enumerate(zip(fit.design, fit.instruments, strict=True))
        unread = {column: j for j, (column, instrument) in pairs if column is instrument and j not in read}
        if not fit.family.is_linear or None in read or ONE not in unread:
            return cls([], list(range(fit.width)), fit.width)
        by_key = defaultdict[Node, dict[int, int]](dict)
        for column, j in unread.items():
            match column:
                case Eq(args=(key, Const(number=int(value)))) if key.kind == Kind.INTEGER and key not in steps:
                    by_key[key][value] = j
        factors = [Factor(key, [*places.values()], [*places]) for key, places in by_key.items()]
        factors = [it for it in factors if len(it.values) >= _FEWEST_DUMMIES and np.ptp(it.values) < _WIDEST_SPAN]
        factors = sorted(factors, key=lambda it: -len(it.values))[:2]
        gone = {j for it in factors for j in [unread[ONE], *it.places]}
        return cls(factors, [j for j in range(fit.width) if j not in gone], fit.width)

    def widened(self, values: Array) -> Array:
        """With a zero for each column that is not kept."""
        found = np.zeros((len(values), self.width), values.dtype)
        found[:, self.kept] = values
        return found


class AbsorbingLeastSquares(ModelSolution):
    """`data` has the columns that are kept, and `keys` those of the factors. Absorbed coefficients are given as 0."""

    def __init__(self, data: Observations, absorbed: Absorbed, keys: Sequence[Array]) -> None:
        self._data, self._absorbed = data, absorbed
        first, *second = (it.groups(data.full(key)) for it, key in zip(absorbed.factors, keys, strict=True))
        self._effects = effects = (
            TwoWayEffects(*first, *second[0], data.weights) if second else OneWayEffects(*first, data.weights)
        )
        y = self._within(data.less_offset())
        design = list(map(self._column, data.design))
        instruments = None if data.instruments is None else list(map(self._column, data.instruments))
        self._rest = LeastSquares(replace(data, responses=[y], design=design, offset=None, instruments=instruments))
        self.coefficients, self.redundant = map(absorbed.widened, (self._rest.coefficients, self._rest.redundant))
        self.failures = self._rest.failures
        ways = [effects.units, effects.periods] if isinstance(effects, TwoWayEffects) else [effects]
        for factor, way in zip(absorbed.factors, ways, strict=True):
            self.redundant[:, factor.places] = way.totals[:, :-1] == 0
            self.redundant[:, factor.places[-1]] |= way.totals[:, -1] == 0
        if isinstance(effects, TwoWayEffects):
            self.redundant[:, absorbed.factors[1].places[-1]] |= effects.is_singular

    def _within(self, values: Array) -> Array:
        return np.asarray(values - self._effects.solve(weighted(values, self._data.weights)))

    def _column(self, values: Array) -> Array:
        """It is 0 where the factors leave only rounding error, by the standard of a `DesignMatrix`."""
        data, values = self._data, self._data.full(values)
        means = totals(values, data.weights) / data.total_weight
        found = self._within(centred := values - means[:, None])
        before, after = (totals(each, weighted(each, data.weights)) for each in (centred, found))
        found[after <= REDUNDANT * (before + REDUNDANT * means**2 * data.total_weight)] = 0
        return found

    def influence(self, gradient: Array) -> Array:
        return self._rest.influence(gradient[:, self._absorbed.kept])

    def sensitivities(self, gradient: Array) -> Sensitivities:
        found = self._rest.sensitivities(gradient[:, self._absorbed.kept])
        return found._replace(multipliers=self._absorbed.widened(found.multipliers))

    def classical_variance(self, gradient: Array) -> Array:
        (_, kept, width), rows = self._absorbed, self._data.counts
        return np.asarray(self._rest.classical_variance(gradient[:, kept]) * (rows - len(kept)) / (rows - width))
