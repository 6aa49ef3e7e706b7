"""A finished study, as records, frames and words."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from lyra_dsl.harness.estimators.record import Estimate
from lyra_dsl.harness.ledger import Ledger
from lyra_dsl.harness.seeds import replication_seed
from lyra_dsl.harness.setting import Setting


@dataclass(frozen=True)
class Result:
    """One estimator in one setting."""

    setting: Setting
    estimator: str
    target: str
    seed: int
    ledger: Ledger
    measures: dict[str, Any]

    def failures(self) -> list[tuple[int, str]]:
        """The seed and message of each replication that failed. `world.sample(n, seed)` gives its data."""
        return [(replication_seed(self.seed, index), message) for index, message in self.ledger.errors.items()]

    def record(self) -> dict[str, Any]:
        seed, message = next(iter(self.failures()), (None, None))
        return {
            "world": self.setting.name,
            "params": dict(self.setting.params),
            "n": self.setting.n,
            "R": len(self.ledger.done),
            "estimator": self.estimator,
            "target": self.target,
            **self.measures,
            "failure_seed": seed,
            "failure": message,
        }


@dataclass(frozen=True)
class Study:
    """`grid` names the params that were swept, and `n` if it was."""

    results: tuple[Result, ...]
    grid: tuple[str, ...]

    @property
    def certified(self) -> bool:
        return all(result.measures["verdict"] == "certified" for result in self.results)

    def records(self) -> list[dict[str, Any]]:
        """Fit for JSON: None stands for a measure that has no finite value."""
        return [{key: _finite(value) for key, value in result.record().items()} for result in self.results]

    def frame(self) -> Any:
        """A row for each estimator in each setting. Each param that was set has a column too."""
        import pandas as pd

        rows = [_with_param_columns(result.record()) for result in self.results]
        return pd.DataFrame(rows).astype({"R_needed": "Int64", "failure_seed": "Int64"})

    def replications(self) -> Any:
        """A row for each fit."""
        import pandas as pd

        frames = []
        for result in self.results:
            indexes = np.arange(len(result.ledger.done))
            labels = {key: value for key, value in result.record().items() if key in _LABELS}
            columns = {
                **{key: [value] * len(indexes) for key, value in _with_param_columns(labels).items()},
                "replication": indexes,
                "seed": replication_seed(result.seed, indexes),
                **dict(zip(Estimate._fields, result.ledger.estimates.T, strict=True)),
                "error": pd.array([result.ledger.errors.get(index) for index in indexes.tolist()], dtype="str"),
            }
            frames.append(pd.DataFrame(columns))
        return pd.concat(frames, ignore_index=True)

    def by_setting(self) -> list[list[Result]]:
        groups: dict[int, list[Result]] = {}
        for result in self.results:
            groups.setdefault(id(result.setting), []).append(result)
        return list(groups.values())


_LABELS = ("world", "params", "n", "estimator", "truth")
_TAKEN = ("replication", "seed", "error", *Estimate._fields)


def _with_param_columns(record: dict[str, Any]) -> dict[str, Any]:
    """A param named like one of our columns, as `sd` may be, gets the prefix `param_`."""
    params = record["params"].items()
    named = {f"param_{name}" if name in record or name in _TAKEN else name: value for name, value in params}
    return {"world": record["world"], "params": record["params"], **named, **record}


def _finite(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value


def with_error(value: float, error: float) -> str:
    """A number to the second digit of its error: 0.1042 ± 0.0013."""
    if not (math.isfinite(value) and math.isfinite(error) and error > 0):
        return number(value)
    places = 1 - math.floor(math.log10(error))
    if not -6 <= places <= 7 or abs(value) > 1e9:
        return f"{value:.3g} ± {error:.2g}"
    return f"{value:z.{max(places, 0)}f} ± {error:.{max(places, 0)}f}"


def number(value: float, digits: int = 3) -> str:
    if math.isnan(value):
        return "–"
    return f"{value:.0f}" if 10**digits - 1 <= abs(value) < 1e7 else f"{value:z.{digits}g}"


def percent(value: float, error: float | None = None) -> str:
    if math.isnan(value):
        return "–"
    return f"{value:.1%}" if error is None else f"{100 * value:.1f} ± {error:.1%}"


def truth_text(result: Result) -> str:
    """Like `ate = 0.104366 (quadrature)`."""
    value, error, method = (result.measures[key] for key in ("truth", "truth_error", "truth_method"))
    shown = with_error(value, error) if method == "monte_carlo" else number(value, 6)
    return f"{result.target} = {shown} ({method.replace('monte_carlo', 'Monte Carlo')})"


def truths_text(results: Iterable[Result]) -> str:
    return ", ".join(dict.fromkeys(map(truth_text, results)))


def measure_table(results: list[Result]) -> tuple[list[str], list[list[str]]]:
    """The headings, and each result's measures as text."""
    nulls = {not math.isnan(r.measures["type_i_error"]) for r in results if not math.isnan(r.measures["rejection"])}
    rejection = "rejects" if len(nulls) == 2 else "type I error" if nulls == {True} else "power"
    headings = ["bias", "RMSE", "SD", "reported SE", "width", "coverage", rejection, "failures"]
    return headings, [_cells(result.measures) for result in results]


def _cells(measures: dict[str, Any]) -> list[str]:
    amounts = [
        with_error(measures[key], measures[f"{key}_se"]) for key in ("bias", "rmse", "sd", "reported_se", "width")
    ]
    shares = [percent(measures[key], measures[f"{key}_se"]) for key in ("coverage", "rejection")]
    return [*amounts, *shares, str(measures["failures"])]
