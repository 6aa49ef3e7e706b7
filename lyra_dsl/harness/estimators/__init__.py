"""The built-in estimators by name, those that worlds declare, and users' own."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any

from lyra_dsl.api.world import World
from lyra_dsl.diagnostics import WorldError, did_you_mean
from lyra_dsl.harness.estimators import closed_forms, formulas
from lyra_dsl.harness.estimators.custom import Custom, Named
from lyra_dsl.harness.estimators.declared import Declared
from lyra_dsl.harness.estimators.options import Options
from lyra_dsl.harness.estimators.record import BuiltIn

__all__ = [
    "BUILT_IN",
    "BuiltIn",
    "Custom",
    "Declared",
    "Estimator",
    "Named",
    "declared_in",
    "in_world",
    "loader",
    "resolve",
]

Estimator = BuiltIn | Declared | Custom | Named

_REFERENCE = re.compile(r".*:[\w.]+")  # whose path may hold brackets
_BASIC, _TIMED = ("outcome", "treatment"), ("outcome", "event", "treatment")
_CLUSTER, _ADJUSTED = ("cluster",), ("covariates", "cluster")
_RECORDS = [
    BuiltIn("diff_in_means", formulas.ols, "means", closed_form=closed_forms.diff_in_means),
    BuiltIn("proportion", formulas.ols, binary=_BASIC, closed_form=closed_forms.proportion),
    BuiltIn("relative_lift", formulas.relative_lift, may_use=_CLUSTER, targets=("relative_lift",)),
    BuiltIn("ols", formulas.ols, may_use=("covariates",), binary=()),
    BuiltIn("cluster_ols", formulas.ols, needs=(*_BASIC, "cluster"), binary=(), closed_form=closed_forms.cluster_ols),
    BuiltIn("cuped", formulas.cuped, needs=(*_BASIC, "pre"), may_use=_CLUSTER, binary=()),
    BuiltIn("delta_ratio", formulas.delta_ratio, needs=("numerator", "denominator", "treatment"), may_use=_CLUSTER),
    BuiltIn(
        "logistic",
        formulas.logistic,
        may_use=_ADJUSTED,
        binary=("outcome",),
        targets=("log_odds_ratio", "logit_beta"),
        is_linear=False,
    ),
    BuiltIn("standardised", formulas.standardised, may_use=_ADJUSTED, is_linear=False),
    BuiltIn("ipw", formulas.ipw, needs=(*_BASIC, "covariates"), may_use=_CLUSTER, is_linear=False),
    BuiltIn("iv", formulas.iv, needs=(*_BASIC, "instrument"), may_use=_ADJUSTED, binary=(), targets=("late", "ate")),
    BuiltIn(
        "cox",
        formulas.cox,
        needs=_TIMED,
        may_use=(*_ADJUSTED, "entry"),
        binary=("event",),
        targets=("log_hr", "log_hazard_ratio"),
        is_linear=False,
    ),
    BuiltIn(
        "rmst",
        module="restricted_means",
        needs=_TIMED,
        may_use=("entry", "cluster"),
        binary=("event", "treatment"),
        settings=("horizon",),
        targets=("rmst_gap", "rmst"),
    ),
    BuiltIn("aipw", module="learned", needs=(*_BASIC, "covariates"), may_use=_CLUSTER),
    BuiltIn("dml", module="learned", needs=(*_BASIC, "covariates"), may_use=_CLUSTER, binary=()),
    BuiltIn("did", module="panel", needs=(*_BASIC, "unit", "time"), may_use=_CLUSTER, targets=("att",)),
    BuiltIn("last_period_diff", module="means", needs=(*_BASIC, "time"), targets=("att",)),
]
BUILT_IN = {record.name: replace(record, own_name=record.name) for record in _RECORDS}


def loader() -> Callable[[Estimator], Estimator]:
    """A function that imports named estimators into this process, each module and each estimator once."""
    imported: dict[str, Any] = {}
    loaded: dict[tuple[str, str, str], Custom] = {}

    def load(estimator: Estimator) -> Estimator:
        if not isinstance(estimator, Named):
            return estimator
        key = estimator.name, estimator.reference, repr(estimator.options)  # keywords may hold lists
        if key not in loaded:
            loaded[key] = estimator.load(imported)
        return loaded[key]

    return load


def resolve(estimator: object, declared: Collection[str] = ()) -> Estimator:
    """One of the names that worlds have `declared`, an expression of their models, a built-in's name, `file.py:name`,
    `module:name`, a function, or an object with `estimate`.

    Or a mapping that has one of those under `use`, with the estimator's `Options`.
    """
    if isinstance(estimator, Mapping):
        options, use = Options.of(estimator), estimator["use"]
        if isinstance(use, str):
            return replace(resolve(use, declared), options=options)
        return Custom.of(use, options=options)
    if not isinstance(estimator, str):
        return Custom.of(estimator)
    if estimator in declared or ("(" in estimator and not _REFERENCE.fullmatch(estimator)):
        return Declared(estimator, estimator)
    if estimator in BUILT_IN:
        return BUILT_IN[estimator]
    if ":" in estimator:
        return Named.at(estimator)
    own = f"the world has {', '.join(declared)}, and " if declared else ""
    choices = f"the built-in ones are {', '.join(BUILT_IN)}. Name your own as file.py:name, file.R:name or module:name"
    hint = did_you_mean(estimator, [*declared, *BUILT_IN]) or own + choices
    raise WorldError(f"there is no estimator `{estimator}`", hint=hint)


def in_world(estimator: Estimator, world: object) -> Estimator:
    """Where only some of a study's worlds declare a name, the others take the built-in of that name."""
    if not isinstance(estimator, Declared) or estimator.text in declared_in(world):
        return estimator
    if estimator.text in BUILT_IN:
        return replace(BUILT_IN[estimator.text], name=estimator.name, options=estimator.options)
    if "(" not in estimator.text or not isinstance(world, World):
        raise WorldError(f"{getattr(world, 'name', 'the world')} has no estimator `{estimator.text}`")
    return estimator


def declared_in(world: object) -> list[str]:
    return list(world.compiled.model.estimators) if isinstance(world, World) else []
