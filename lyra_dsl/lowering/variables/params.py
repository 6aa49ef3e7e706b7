"""Params: given, derived from others, drawn once, population values, or solved for.

A derived param is inlined. Any other becomes a `Parameter` symbol, whose value is bound after lowering.
"""

from graphlib import CycleError, TopologicalSorter
from itertools import cycle
from math import prod
from typing import cast

from lyra_dsl.codegen.alike_draws import can_repeat
from lyra_dsl.diagnostics import WorldError
from lyra_dsl.ir import ZERO, Eq, Ge, Kind, Le, Node, Or, Param, Parameter, as_float, const
from lyra_dsl.ir.model import Origin
from lyra_dsl.ir.walk import dependencies, postorder
from lyra_dsl.lowering import core
from lyra_dsl.lowering.core import Branch, Given, Labelled, Noise, Partial, Scalar, Scope, Value
from lyra_dsl.lowering.expressions.checks import finite
from lyra_dsl.lowering.expressions.matrices import refuse_large
from lyra_dsl.lowering.expressions.operators import refuse_other_text
from lyra_dsl.lowering.expressions.vectors import declared_axes, for_component, refuse_question_name
from lyra_dsl.lowering.variables.tabulated import MOST_ONE_BY_ONE, tabulated
from lyra_dsl.semantics import Axes, Index, Place, describe, indices, shape_of, subscripted
from lyra_dsl.syntax import tree as s
from lyra_dsl.syntax.document import ParamEntry


def _home(entry: ParamEntry, scope: Scope) -> Scope:
    name = entry.name.name
    return Scope(scope.world, name, Noise(entry.value or entry.name, name, per=()), Place(in_rows=False, may_ask=True))


def param(name: str, scope: Scope) -> Value:
    return scope.world.shared(("param", name), lambda: _param(name, scope))


def _param(name: str, scope: Scope) -> Value:
    entry = scope.names.params[name]
    own = _home(entry, scope)
    axes, origin, table = _axes(entry, own), _origin(entry, own), dict[Index, Node]()
    if axes and origin == "derived":
        table = own.world.agenda.need(("table", name), name, entry.name.span, lambda: tabulated(entry, axes, own), dict)
    elif origin == "drawn" and (first := _first_of_alike(entry, axes, own)):
        table = {index: _symbol(subscripted(name, index), first, own) for index in indices(axes)}

    def scalar(index: Index) -> Scalar:
        if (done := own.world.agenda.done(key := ("param", name, index))) is not None:
            return cast(Scalar, done)
        label = subscripted(name, index)
        return own.world.agenda.need(key, label, entry.name.span, lambda: _scalar(entry, origin, axes, index, own))

    return core.indexed(axes, table.__getitem__ if table else scalar)


def _origin(entry: ParamEntry, scope: Scope) -> Origin:
    names = scope.names
    if entry.name.name in scope.world.given:
        return "given"
    if entry.solve or entry.value is None:
        return "solved"
    facts = scope.world.facts(entry.value)
    if facts.asks or any(name in names.truths and name not in names.declared for name in facts.mentions):
        return "population"
    return "drawn" if facts.draws else "derived"


def _axes(entry: ParamEntry, scope: Scope) -> Axes:
    def work() -> Axes:
        given, origin = scope.world.given.get(entry.name.name), _origin(entry, scope)
        if entry.ranges:
            found = declared_axes(entry.name, entry.ranges, scope)
        elif given:
            found = tuple(map(range, given.shape))
        else:
            found = core.axes_of(scope.lower(scope.noise.root)) if origin in ("derived", "drawn") else ()
        if given:
            _bind(entry, given, found, scope)
        return refuse_question_name(entry.name, found)

    return scope.world.agenda.need(("axes", entry.name.name), entry.name.name, entry.name.span, work)


def _bind(entry: ParamEntry, given: Given, axes: Axes, scope: Scope) -> None:
    name = entry.name.name
    if given.shape not in ((), shape_of(axes)):
        message = f"`{name}` is {describe(shape_of(axes))}, but is given {describe(given.shape)}"
        raise WorldError(message, entry.name.span)
    scope.world.components[name] = [subscripted(name, index) for index in indices(axes)]
    scope.world.values.update(scope.world.values_of(name, given))


def _scalar(entry: ParamEntry, origin: Origin, axes: Axes, index: Index, scope: Scope) -> Scalar:
    if origin == "derived":
        return _definition(entry, axes, index, scope)
    label = subscripted(entry.name.name, index)
    if origin == "given":
        given = scope.world.given[entry.name.name]
        if given.text is not None:
            return _text(entry, given.text)
        return _allowed(Parameter(label, given.kind), entry, scope)
    if origin in ("solved", "population"):
        return Parameter(label)
    value = _drawn(entry, axes, index, scope)
    return core.with_node(value, _symbol(label, core.node_of(value), scope))


def _symbol(label: str, drawn: Node, scope: Scope) -> Node:
    symbol, magnitudes = Parameter(label, drawn.kind), scope.world.magnitudes.known
    if drawn in magnitudes:
        magnitudes[symbol] = magnitudes[drawn]
    return symbol


def _first_of_alike(entry: ParamEntry, axes: Axes, scope: Scope) -> Node | None:
    """The first definition of a long drawn param, if it can stand for all: see `Param.is_repeated`."""
    name, root = entry.name.name, scope.noise.root
    is_indexed = any(each.index and each.index.name in scope.world.facts(root).mentions for each in entry.ranges)
    if not entry.ranges or is_indexed or prod(shape_of(axes)) <= MOST_ONE_BY_ONE:
        return None

    def work() -> Node | None:
        index = tuple(axis[0] for axis in axes)
        if not isinstance(for_component(scope, entry.ranges, axes, index).lower(root), Node):
            return None
        first = core.node_of(_drawn(entry, axes, index, scope))
        return first if can_repeat(first, subscripted(name, index)) else None

    return scope.world.agenda.need(("alike", name), name, entry.name.span, work, lambda: None)


def _drawn(entry: ParamEntry, axes: Axes, index: Index, scope: Scope) -> Scalar:
    return scope.world.shared(("drawn", scope.owner, index), lambda: _definition(entry, axes, index, scope))


def _text(entry: ParamEntry, text: str) -> Labelled:
    choices = tuple(choice.value for choice in entry.choices if isinstance(choice, s.Text))
    if choices:
        refuse_other_text(text, choices, entry.name.span, f" of `{entry.name.name}`")
    return Labelled(const(choices.index(text)), choices, listed=True) if choices else Labelled(ZERO, (text,))


def _definition(entry: ParamEntry, axes: Axes, index: Index, scope: Scope) -> Scalar:
    span, scope = scope.noise.root.span, for_component(scope, entry.ranges, axes, index)
    value = core.component(scope.lower(scope.noise.root), axes, index, entry.name.name, span)
    if isinstance(value, Labelled):
        return _text(entry, value.text) if entry.choices and value.text is not None else value
    if isinstance(value, Partial):
        raise WorldError("a param can't be missing", span)
    return _allowed(finite(scope, value, "the value", span, bool(index)), entry, scope)


def _allowed(node: Node, entry: ParamEntry, scope: Scope) -> Node:
    """`node`, which must keep to the param's range and choices."""
    if not (entry.low or entry.high or entry.choices):
        return node
    for expr, compare, words in ((entry.low, Ge, "at least"), (entry.high, Le, "at most")):
        if expr is not None:
            bound = scope.constant(expr, f"the range of `{scope.owner}`")
            must = f"{words} {core.shown(bound)}"
            node = scope.require(node, compare(node, bound), "the value", must, entry.name.span)
    if choices := [scope.constant(choice, f"a choice of `{scope.owner}`") for choice in entry.choices]:
        among = core.joined(Or, [Eq(node, choice) for choice in choices], ZERO)
        must = f"one of the choices {', '.join(map(core.shown, choices))}"
        node = scope.require(node, among, "the value", must, entry.name.span)
    return node


def record(entry: ParamEntry, scope: Scope) -> Param:
    name, scope = entry.name.name, _home(entry, scope)
    origin, axes = _origin(entry, scope), _axes(entry, scope)
    refuse_large(prod(shape_of(axes)), entry.name.span)
    parts = scope.scalars(param(name, scope), entry.name.span)
    definitions: tuple[Node, ...] = ()
    if origin == "drawn" and (first := _first_of_alike(entry, axes, scope)):
        definitions = (first,)
    elif origin in ("drawn", "population"):
        define, inside = (_drawn, scope) if origin == "drawn" else (_definition, scope.with_noise(per=None))
        definitions = tuple(core.node_of(define(entry, axes, index, inside)) for index in indices(axes))
    elif origin == "solved":
        definitions = tuple(_equation(entry, index, scope) for index in indices(axes))
    low, high = _range(entry, scope)
    choices = [c.value if isinstance(c, s.Text) else as_float(scope.constant(c, "a choice")) for c in entry.choices]
    only, given = None if axes else parts[0], scope.world.given.get(name)
    return Param(
        name,
        origin,
        tuple(map(core.node_of, parts)),
        shape_of(axes),
        entry.name.span,
        definitions,
        text=only.text if isinstance(only, Labelled) else None,
        is_boolean=given is not None and given.kind == Kind.BOOLEAN,
        low=low,
        high=high,
        choices=tuple(choices),
        doc=entry.doc,
    )


def _range(entry: ParamEntry, scope: Scope) -> tuple[float | None, float | None]:
    what = f"the range of `{scope.owner}`"
    low, high = (as_float(scope.constant(end, what)) if end else None for end in (entry.low, entry.high))
    if low is not None and high is not None and low > high:
        raise WorldError(f"`min` of `{scope.owner}` is above its `max`", entry.name.span)
    return low, high


def _equation(entry: ParamEntry, index: Index, scope: Scope) -> Node:
    """The left side minus the right, for one component."""
    name, axes, equation = entry.name.name, _axes(entry, scope), entry.solve or entry.name

    def own_part(expr: s.Expr, inside: Scope) -> Node:
        value = inside.lower(expr)
        return core.number(core.component(value, axes, index, name, expr.span) if axes else value, expr.span)

    if entry.value is not None:
        start = own_part(entry.value, for_component(scope, entry.ranges, axes, index))
        scope.world.starts[subscripted(name, index)] = as_float(
            scope.fixed(start, "the starting point", entry.value.span)
        )
    scope = scope._replace(noise=Noise(equation, name), branch=Branch(strict=False)).with_place(truth=name)
    scope = for_component(scope, entry.ranges, axes, index)
    left, right = (own_part(side, scope) for side in sides_of(equation, scope))
    return left - right


def sides_of(equation: s.Expr, scope: Scope) -> tuple[s.Expr, ...]:
    """Those of what `solve` holds. Params and indices may choose among equations, with `if`."""
    while isinstance(equation, s.IfElse):
        equation = equation.then if scope.constant(equation.condition, "the choice of equation") else equation.otherwise
    if not (isinstance(equation, s.Chain) and equation.ops == ("==",)):
        raise WorldError("`solve` takes one equation", equation.span, 'write, for instance, `solve: "E[y] == 0.1"`')
    return equation.operands


def refuse_circular(params: dict[str, Param]) -> None:
    """A population value can't be taken over a world that needs it. Only `solve` looks for such a fixed point."""
    waiting = {name: each for name, each in params.items() if each.origin in ("drawn", "population")}
    owners = {node: name for name, each in waiting.items() for node in each.nodes}
    needs = {
        node: [part for part in postorder([definition], dependencies) if part in owners]
        for each in waiting.values()
        for node, definition in zip(each.nodes, cycle(each.definitions))
        if definition.contains(Parameter)
    }
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        members = [(owners[node], params[owners[node]].span) for node in error.args[1][::-1]]
        hint = "a population value can't depend on itself; to find a fixed point, use `solve`"
        raise core.cycle_error(members, hint=hint) from None
