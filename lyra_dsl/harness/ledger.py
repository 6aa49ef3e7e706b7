"""The replications of one estimator in one setting, in memory."""

from dataclasses import dataclass, field

import numpy as np

from lyra_dsl.harness.estimators.record import Array, Estimate

_ROUNDING = 1e-9  # relative: another processor may differ in the last bits


@dataclass
class Ledger:
    """Row r of `estimates` is replication r's point, low, high and se. It is NaN where `errors` has r.

    `warnings` has the messages of each fit that warned, one on a line.
    """

    estimates: Array
    done: Array
    errors: dict[int, str] = field(default_factory=dict)
    warnings: dict[int, str] = field(default_factory=dict)

    @classmethod
    def empty(cls, size: int) -> "Ledger":
        return cls(np.full((size, len(Estimate._fields)), np.nan), np.zeros(size, dtype=bool))

    def record(self, indexes: Array, estimates: Array, errors: dict[int, str], warnings: dict[int, str]) -> None:
        self.estimates[indexes] = estimates
        self.done[indexes] = True
        self.errors.update(errors)
        self.warnings.update(warnings)

    def take_from(self, other: "Ledger", among: Array) -> None:
        """Copy the rows that this ledger has room for and lacks, `among` those of the other."""
        size = min(len(self.done), len(among))
        taken = among[:size] & ~self.done[:size]
        errors, warnings = (
            {index: text for index, text in texts.items() if index < size and taken[index]}
            for texts in (other.errors, other.warnings)
        )
        self.record(np.flatnonzero(taken), other.estimates[:size][taken], errors, warnings)

    def contradicts(self, earlier: "Ledger") -> bool:
        """Whether a fit that succeeded earlier has another result here."""
        size = min(len(self.done), len(earlier.done))
        both = self.done[:size] & earlier.succeeded[:size]
        return not same(self.estimates[:size][both], earlier.estimates[:size][both])

    @property
    def succeeded(self) -> Array:
        return np.asarray(~np.isnan(self.estimates[:, 0]))

    @property
    def successes(self) -> Array:
        return np.asarray(self.estimates[self.succeeded])


def same(some: Array, others: Array) -> bool:
    return np.allclose(some, others, rtol=_ROUNDING, atol=0, equal_nan=True)
