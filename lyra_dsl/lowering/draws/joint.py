"""Draws from the distributions that take or give a vector, or that draw across rows.

The formulas, such as the Cholesky factor of `MVNormal`, are in `library.multivariate`. Here their arguments are
checked.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from lyra_dsl import ir
from lyra_dsl.diagnostics import Span, WorldError
from lyra_dsl.ir import ONE, Kind, Level, Node, const
from lyra_dsl.library import LAWS, Draw, Sigmoid, Sqrt, multivariate
from lyra_dsl.library.constraints import COUNT, NOT_NEGATIVE, POSITIVE, PROBABILITY, SHAPE
from lyra_dsl.library.distribution import scaled, shifted
from lyra_dsl.lowering.core import Labelled, Scope, Value, Vector, elementwise, joined, number, vector_of
from lyra_dsl.lowering.core.magnitudes import MODERATE
from lyra_dsl.lowering.draws.univariate import draw_levels, noise_key
from lyra_dsl.lowering.expressions.checks import constrained
from lyra_dsl.lowering.expressions.curves import ascending, numbers
from lyra_dsl.lowering.expressions.matrices import Patterned, refuse_large, row_of, vector
from lyra_dsl.lowering.rows import levels
from lyra_dsl.lowering.rows.aggregates import groupings
from lyra_dsl.semantics import Arguments, describe, shape_of
from lyra_dsl.syntax import limits
from lyra_dsl.syntax import tree as s

_SMALL_MATRIX = 8  # up to this size a constant covariance keeps its params as symbols


def _uniform(call: s.Call, scope: Scope) -> Node:
    return Draw(LAWS["uniform"], noise_key(call, scope), (), draw_levels(call, scope))


def _cuts(shares: Vector, span: Span, name: str, scope: Scope) -> list[Node]:
    """The running totals of checked shares. The last follows the assertion that they sum to 1."""
    if not len(shares) or len(shares.axes) > 1:
        raise WorldError(f"`{name}` needs a list of shares, but has {describe(shape_of(shares.axes))}", span)
    nodes = [constrained(number(share, span), PROBABILITY, f"a share of `{name}`", span, scope) for share in shares]
    *cuts, total = multivariate.cuts(nodes)
    checked = constrained(total, multivariate.SUMS_TO_ONE, f"the sum of the probabilities of `{name}`", span, scope)
    if not isinstance(checked, ir.Assert) or checked is total:
        return cuts
    return [*cuts[:-1], ir.After(cuts[-1] if cuts else const(2), checked)]  # no uniform reaches a cut at 2


def _quoted(label: s.Expr, scope: Scope) -> s.Expr:
    """A label that is one word needs no quotes, unless the word is a param that holds text."""
    if not isinstance(label, s.Name) or label.name in scope.bindings.local:
        return label
    holds_text = label.name in scope.names.params and isinstance(scope.lower(label), Labelled)
    return label if holds_text else s.Text(label.span, label.name)


def _labelled(node: Node, count: int, labels: s.Expr | None, scope: Scope) -> Value:
    if labels is None:
        return node
    if isinstance(labels, s.List):
        items = [scope.lower(_quoted(item, scope)) for item in labels.items]
    else:
        items = list(vector(labels, scope, "`labels`", 1))
    texts = [item.text for item in items if isinstance(item, Labelled) and item.text is not None]
    if len(texts) < len(items):
        raise WorldError("`labels` must be text in quotes", labels.span, 'write `labels=["low", "high"]`')
    if len(set(texts)) != count or len(texts) != count:
        raise WorldError(f"there are {count} categories, so `labels` must be {count} different texts", labels.span)
    return Labelled(node, tuple(texts), listed=True)


def categories(given: Arguments, scope: Scope) -> tuple[list[Node], Callable[[Node], Value]]:
    """Of a `Categorical`: the cuts between its categories, and what gives a category's number its label."""
    shares = vector(given["probs"], scope, "`probs` of `Categorical`")
    cuts = _cuts(shares, given["probs"].span, "Categorical", scope)
    return cuts, lambda code: _labelled(code, len(shares), given.get("labels"), scope)


def ordinal_categories(given: Arguments, scope: Scope) -> tuple[list[Node], Callable[[Node], Value]]:
    """As `categories`, of an `Ordinal`: the proportional odds model (McCullagh, 1980)."""
    eta, expr = scope.number(given["eta"]), given["cuts"]
    cuts = ascending(numbers(expr, scope, "`cuts` of `Ordinal`"), ir.Ge, "each cut of `Ordinal`", expr.span, scope)
    return [Sigmoid(cut - eta) for cut in cuts], lambda code: _labelled(code, len(cuts) + 1, given.get("labels"), scope)


def multinomial(call: s.Call, given: Arguments, scope: Scope) -> Value:
    """Each count is binomial, out of the trials that those before it have left."""
    rows, whole, span = draw_levels(call, scope), scope.with_noise(component=""), given["probs"].span
    trials = constrained(scope.number(given["trials"]), COUNT, "`trials` of `Multinomial`", given["trials"].span, scope)
    probs = vector(given["probs"], scope, "`probs` of `Multinomial`", 1)

    def draw() -> Value:
        cuts, shares = _cuts(probs, span, "Multinomial", scope), [number(share, span) for share in probs]
        left: Node = ir.Round(trials) if trials.kind == Kind.REAL else trials
        left, counts = ir.After(left, cuts[-1]) if cuts else left, []
        rests = multivariate.cuts(shares[::-1])[::-1]
        for k, (share, rest) in enumerate(zip(shares[:-1], rests, strict=False)):
            chance = _Checks(scope, span).choose(ir.Gt(rest, 0), ir.Confine(share / rest, 0, 1), ir.ZERO)
            counts.append(Draw(LAWS["binomial"], noise_key(call, whole, (k,)), [left, chance], rows))
            left = left - counts[-1]
        return vector_of([*counts, left])

    return scope.world.shared((noise_key(call, whole), rows, scope.branch.guard, trials, probs), draw)


def complete(call: s.Call, given: Arguments, scope: Scope) -> Value:
    rows = draw_levels(call, scope)
    if not rows:
        raise WorldError("`Complete` shares out rows, and there is only one here", call.span, "use `Bernoulli`")
    among = levels.closure(rows)
    keys = [each.ids for each in groupings(given["by"], scope, among)] if "by" in given else []
    levels.refuse_finer(keys, rows, "`by`", given.get("by", call).span, scope)
    place = ir.Stratified(noise_key(call, scope), keys, rows)
    share, span = scope.lower(given["share"]), given["share"].span
    if isinstance(share, Vector):
        arm = ir.Bucket(place, *_cuts(share, span, "Complete", scope))
        return _labelled(arm, len(share), given.get("labels"), scope)
    node = ir.Chance(place, constrained(number(share, span), PROBABILITY, "`share` of `Complete`", span, scope))
    return _labelled(node, 2, given.get("labels"), scope)


def choice(call: s.Call, given: Arguments, scope: Scope) -> Value:
    if not isinstance(given["level"], s.Name):
        hint = "for a list of shares, use `Categorical`"
        raise WorldError("`Choice` picks an id of a level", given["level"].span, hint)
    level = levels.named(given["level"], scope)
    levels.refuse_restarting(level, given["level"].span)
    weights: Node = ONE
    what, span = f"the number of ids of `{level.name}`", call.span
    total = levels.id_count(level)
    if "weights" in given:
        span, what = given["weights"].span, "the sum of the weights of `Choice`"
        weights = constrained(_weights(given["weights"], level, scope), NOT_NEGATIVE, "a weight", span, scope.across())
        others = ir.in_order(weights.levels - level.levels)
        summary = ir.Summary("sum", Kind.REAL)
        total = ir.Aggregate.within(others, summary, weights, ir.RowSet(weights.levels | level.levels))
    uniform = _uniform(call, scope)
    checked = constrained(total, POSITIVE, what, span, scope)
    if isinstance(checked, ir.Assert) and ("weights" in given or total.varies):
        uniform = ir.After(uniform, checked)
    return ir.Choice(weights, uniform, ir.LevelId(level))


def _weights(expr: s.Expr, level: Level, scope: Scope) -> Node:
    weights = scope.across().lower(expr)
    if not isinstance(weights, Vector):
        return number(weights, expr.span)
    size = levels.id_count(level)
    what, must = f"the number of ids of `{level.name}`", f"{len(weights)}, one for each weight"
    checked, place = (
        scope.require(size, ir.Eq(size, len(weights)), what, must, expr.span),
        ir.LevelId(level) - level.first,
    )
    index = place if checked is size else ir.After(place, checked)
    return ir.Pick(index, *[number(weight, expr.span) for weight in weights])


def dirichlet(call: s.Call, given: Arguments, scope: Scope) -> Value:
    expr = given["alpha"]
    alpha, rows = vector(expr, scope, "`alpha` of `Dirichlet`", 1), draw_levels(call, scope)
    whole = scope.with_noise(component="")

    def draw() -> Value:
        shapes = [constrained(number(a, expr.span), SHAPE, "`alpha` of `Dirichlet`", expr.span, scope) for a in alpha]
        keys = [noise_key(call, whole, (k,)) for k in range(len(shapes))]
        gammas: list[Node] = [Draw(LAWS["gamma"], key, [shape], rows) for key, shape in zip(keys, shapes, strict=True)]
        total = joined(ir.Add, shapes, ONE)
        if not any(scope.known(ir.Ge(size, multivariate.SPARSE)) for size in (total, *shapes)):
            spares = [noise_key(call, whole, (k, 1)) for k in range(len(shapes))]
            falls = [Draw(LAWS["exponential"], key, [], rows) / a for key, a in zip(spares, shapes, strict=True)]
            gammas = multivariate.without_underflow(gammas, falls, total)
        return vector_of(multivariate.normalised(gammas, joined(ir.Add, gammas, ONE)))

    return scope.world.shared((noise_key(call, whole), rows, scope.branch.guard, alpha), draw)


def mv_normal(call: s.Call, given: Arguments, scope: Scope) -> Value:
    return scope.once_for_constants(call, given, lambda: _elliptical(call, given, "cov", ONE, scope))


def mv_student(call: s.Call, given: Arguments, scope: Scope) -> Value:
    half = constrained(scope.number(given["df"]), SHAPE, "`df` of `MVStudentT`", given["df"].span, scope) / 2
    gamma = Draw(LAWS["gamma"], noise_key(call, scope.with_noise(component="")), [half], draw_levels(call, scope))
    return _elliptical(call, given, "scale", Sqrt(half / gamma), scope)


def _elliptical(call: s.Call, given: Arguments, word: str, radius: Node, scope: Scope) -> Value:
    """The mean, plus `radius` times a normal vector whose covariance is the argument named `word`."""
    rows, span = draw_levels(call, scope), given[word].span
    mean, cov = scope.lower(given["mean"]), vector(given[word], scope, f"`{word}` of `{call.callee_name}`", 2)
    if len(cov.axes[1]) != len(cov):
        raise WorldError(f"`{word}` must be square, but is {describe(shape_of(cov.axes))}", span)
    if isinstance(mean, Vector) and shape_of(mean.axes) != (len(cov),):
        sides = [describe(shape_of(side.axes)) for side in (mean, cov)]
        raise WorldError(f"`mean` is {sides[0]}, but `{word}` is {sides[1]}", call.span)
    whole = scope.with_noise(component="")

    def draw() -> Value:
        scores = [Draw(LAWS["normal"], noise_key(call, whole, (k,)), (), rows) for k in range(len(cov))]
        return vector_of(_correlated(cov, scores, span, scope))

    def placed(part: Node, centre: Value) -> Node:
        return shifted(number(centre, given["mean"].span), scaled(radius, part))

    noise = scope.world.shared((noise_key(call, whole), rows, scope.branch.guard, cov), draw)
    return elementwise(placed, [noise, mean], call.span)


@dataclass(frozen=True)
class _Checks:
    scope: Scope
    span: Span

    def require(self, value: Node, holds: Node, what: str, must: str) -> Node:
        return self.scope.require(value, holds, what, must, self.span)

    def choose(self, condition: Node, then: Node, otherwise: Node) -> Node:
        verdict = self.scope.known(condition)
        return ir.Where(condition, then, otherwise) if verdict is None else then if verdict else otherwise


def _correlated(cov: Vector, scores: Sequence[Node], span: Span, scope: Scope) -> list[Node]:
    if isinstance(cov, Patterned):
        scale = constrained(cov.scale, NOT_NEGATIVE, "a variance in `cov`", span, scope)
        sd = ONE if scale is ONE else Sqrt(scale)
        standard = cov.pattern.correlate(cov.rho, scores)
        if scope.world.rounded.peek(cov.rho) is not None:  # so it is valid, and each value has variance 1
            scope.world.magnitudes.known.update(dict.fromkeys(standard, MODERATE))
        return [scaled(sd, value) for value in standard]
    refuse_large(len(cov) ** 2, span)
    entries = tuple(tuple(number(entry, span) for entry in row_of(cov, j)) for j in range(len(cov)))
    if len(cov) > _SMALL_MATRIX and all(scope.world.exact.peek(entry) is not None for row in entries for entry in row):
        return ir.MatVec(scope.world.shared(entries, lambda: _numeric_factor(entries, span, scope)), scores).elements
    if len(cov) > limits.MAX_VARYING_COVARIANCE:
        message = f"a `cov` of more than {limits.MAX_VARYING_COVARIANCE} rows must be known when the world is compiled"
        raise WorldError(message, span, "`ar1` and `equicorrelated` take any `rho` at any size")
    return multivariate.times(multivariate.symbolic_factor(entries, _Checks(scope, span)), scores)


def _numeric_factor(entries: Sequence[Sequence[Node]], span: Span, scope: Scope) -> ir.ConstantArray:
    factor = multivariate.numeric_factor(np.array([[ir.as_float(scope.known(e) or 0) for e in row] for row in entries]))
    if factor is None:
        raise WorldError(f"in `{scope.owner}`, `cov` must be symmetric and positive semi-definite", span)
    return ir.ConstantArray(factor)
