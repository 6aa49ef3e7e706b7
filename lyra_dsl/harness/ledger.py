"""The replications of one estimator in one setting, in memory."""

from dataclasses import dataclass, field

import numpy as np

from lyra_dsl.harness.estimators.record import Array, Estimate


@dataclass
class Ledger:
    """Row r of `estimates` is replication r's point, low, high and se. It is NaN where `errors` has r."""

    estimates: Array
    done: Array
    errors: dict[int, str] = field(default_factory=dict)

    @classmethod
    def empty(cls, size: int) -> "Ledger":
        return cls(np.full((size, len(Estimate._fields)), np.nan), np.zeros(size, dtype=bool))

    def record(self, indexes: Array, estimates: Array, errors: dict[int, str]) -> None:
        self.estimates[indexes] = estimates
        self.done[indexes] = True
        self.errors.update(errors)

    def head(self, size: int) -> "Ledger":
        errors = {index: self.errors[index] for index in sorted(self.errors) if index < size}
        return Ledger(self.estimates[:size], self.done[:size], errors)

    @property
    def successes(self) -> Array:
        return np.asarray(self.estimates[~np.isnan(self.estimates[:, 0])])
