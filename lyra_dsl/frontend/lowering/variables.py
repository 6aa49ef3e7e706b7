"""A variable's node in each twin."""

from collections.abc import Iterable, Sequence

from lyra_dsl.diagnostics import Span, WorldError
from lyra_dsl.frontend import syntax as s
from lyra_dsl.frontend.document import Equation
from lyra_dsl.frontend.lowering import levels
from lyra_dsl.frontend.lowering.arms import right_side
from lyra_dsl.frontend.lowering.feedback import Loop
from lyra_dsl.frontend.lowering.operators import refuse_other_text
from lyra_dsl.frontend.lowering.overflow import finite
from lyra_dsl.frontend.lowering.scope import ACTUAL, Scope, Setting, Twin
from lyra_dsl.frontend.lowering.trees import outcomes
from lyra_dsl.frontend.lowering.values import (
    Axes,
    Index,
    Labelled,
    Partial,
    Scalar,
    Value,
    axes_of,
    component,
    indexed,
    node_of,
    subscripted,
    with_node,
)
from lyra_dsl.frontend.lowering.vectors import declared_axes, is_written_as_vector, refuse_question_name
from lyra_dsl.model import Node, build


def variable(name: s.Name, scope: Scope, *, may_be_missing: bool = False) -> Value:
    """The variable as `scope` sees it: in its twin, and as its own equation gives it inside its own setting."""
    scope.world.refuse_outside_rows(name.name, name.span, scope)
    being_set = scope.defining if scope.defining and scope.defining.name == name.name and not scope.lagged else None

    def scalar(index: Index) -> Scalar:
        natural = being_set is not None and being_set.index in ((), index)
        value = _component(name.name, index, _home(name.name, scope, scope.twin), natural)
        if isinstance(value, Partial) and not may_be_missing:
            hint = "use the variable that it is made from, with the condition under which it is seen"
            raise WorldError(f"`{name.name}` may be missing, so it can't be used further", name.span, hint)
        return value

    return indexed(axes(name.name, scope), scalar)


def axes(name: str, scope: Scope) -> Axes:
    first = scope.world.names.variables[name][0]
    if not first.ranges and not is_written_as_vector(first.value):
        return ()
    return scope.world.agenda.need(("axes", name), name, first.name.span, lambda: _axes(name, _home(name, scope)))


def _axes(name: str, home: Scope) -> Axes:
    first, *others = home.world.names.variables[name]
    if not first.ranges:
        whole = home._replace(draws_per=_draws_per(_declared_levels(home), home))
        return refuse_question_name(first.name, axes_of(whole.lower(first.value)))
    found = declared_axes(first.name, first.ranges, home)
    for other in others:
        if declared_axes(other.name, other.ranges, home) != found:
            raise WorldError(f"the arms of `{name}` have different ranges", other.head)
    return refuse_question_name(first.name, found)


def _home(name: str, scope: Scope, twin: Twin = ACTUAL) -> Scope:
    """The scope of the variable's own equation, with only the settings that can reach it."""
    twin = scope.world.reaching(twin, name)
    return Scope(scope.world, name, scope.world.names.variables[name][0].value, name, twin=twin, strict=not twin)


def _equations(home: Scope) -> Sequence[Equation]:
    return home.world.names.variables[home.owner]


def _declared_levels(home: Scope) -> tuple[Node, ...] | None:
    """The levels after `per`, which one arm may give for all."""
    saying = [(levels.per(each.per, home), each) for each in _equations(home) if each.per is not None]
    for found, equation in saying[1:]:
        if levels.closure(found) != levels.closure(saying[0][0]):
            raise WorldError(f"the arms of `{home.owner}` differ in `per`", equation.head)
    return saying[0][0] if saying else None


def _draws_per(declared: tuple[Node, ...] | None, home: Scope) -> tuple[Node, ...] | None:
    return (build.ROW,) if declared is None and home.world.is_flat else declared


def _component(name: str, index: Index, home: Scope, natural: bool = False) -> Scalar:
    world, span = home.world, _equations(home)[0].name.span
    setting = None if natural else _setting(name, index, home.twin)
    key = ("variable", name, index, home.twin, setting is not None)
    if (done := world.agenda.done(key)) is not None:
        return done  # type: ignore[no-any-return]
    rows = _declared_levels(home)
    if rows is None and home.twin and (setting or _equations(home)[0].arm):
        least = _actual_levels(name, index, home)
        rows = levels.finest(least) if setting else None
    else:
        least = frozenset()
    loop = Loop(world, key, subscripted(name, index), rows or (), _is_text(_equations(home), setting))

    def work() -> Scalar:
        value, found = _set(setting, index, rows or (), home) if setting else _solved(index, rows, least, home)
        named = _named(loop.conformed(value), index, found, home, setting)
        loop.close(named, span)
        if not home.twin:
            world.settle(("levels", name, index), node_of(named).levels)
        return named

    may_loop = rows is not None and world.is_ordered and not natural
    return world.agenda.need(key, subscripted(name, index), span, work, loop.stand_in if may_loop else None)


def _setting(name: str, index: Index, twin: Twin) -> Setting | None:
    found = [setting for setting in twin if setting.name == name and setting.index in ((), index)]
    return max(found, key=lambda setting: len(setting.index), default=None)


def _actual(name: str, index: Index, home: Scope) -> Scalar | None:
    """The variable in the actual world, unless that is still being lowered."""
    if home.world.agenda.is_open(("variable", name, index, ACTUAL, False)):
        return None
    return _component(name, index, _home(name, home))


def _actual_levels(name: str, index: Index, home: Scope) -> frozenset[Node]:
    """A setting, or the one arm that it leaves, may vary over fewer levels than the variable has."""
    actual = _actual(name, index, home)
    found = (
        node_of(actual).levels if actual is not None else home.world.guess(("levels", name, index), frozenset[Node]())
    )
    return levels.in_twin(found, home)


def _is_text(equations: Sequence[Equation], setting: Setting | None) -> bool:
    sides = [equation.value for equation in equations] + ([setting.value] if setting else [])
    return any(
        isinstance(end, s.Text) or (isinstance(end, s.Call) and any(w.name.name == "labels" for w in end.keywords))
        for side in sides
        for end in outcomes(side)
    )


def _solved(
    index: Index, rows: tuple[Node, ...] | None, least: frozenset[Node], home: Scope
) -> tuple[Scalar, Iterable[Node]]:
    """What the variable's own equation gives, and its levels."""
    equations = _equations(home)
    scope = home._replace(draws_per=_draws_per(rows, home))
    value, choosing = right_side(equations, axes(home.owner, home), index, scope)
    node, span = node_of(value), equations[0].value.span
    value = with_node(value, finite(home, node, "the value", span))
    if rows is not None:
        levels.refuse_finer([node, build.rows(choosing)], rows, "its right side", span, home)
        return value, rows
    found = node.levels | choosing | least
    levels.refuse_unshared(found, span)
    return value, levels.finest(found)


def _set(setting: Setting, index: Index, rows: tuple[Node, ...], home: Scope) -> tuple[Scalar, Iterable[Node]]:
    """What a setting gives the variable, and its levels."""
    name, span = home.owner, setting.value.span
    # Without levels, a variable that happens to be constant may be set row by row.
    any_rows = home.world.is_flat and all(equation.per is None for equation in _equations(home))
    whole_index = () if setting.index else index
    scope = setting.scope._replace(
        twin=home.twin,
        defining=setting,
        component=setting.scope.component + subscripted("", whole_index),
        draws_per=(build.ROW,) if any_rows else rows,
    )
    value = component(scope.lower(setting.value), axes(name, home) if whole_index else (), whole_index, name, span)
    value = _like_actual(value, _actual(name, index, home), name, span)
    if any_rows:
        return value, {*rows, *node_of(value).levels}
    if extra := levels.finest(node_of(value).levels - levels.closure(rows)):
        levels.refuse_unshared(node_of(value).levels | levels.closure(rows), span)
        message = (
            f"`{name}` can't be set to a finer value: this varies over {levels.listing(extra)}, and `{name}` doesn't"
        )
        raise WorldError(message, span, "aggregate the value, or give the variable a finer `per`")
    return value, rows


def _like_actual(value: Scalar, actual: Scalar | None, name: str, span: Span) -> Scalar:
    """Text is set to text, which keeps the codes that it has in the actual world."""
    actual = actual.value if isinstance(actual, Partial) else actual
    if actual is None or isinstance(value, Partial):
        return value
    if isinstance(value, Labelled) != isinstance(actual, Labelled):
        needs = f'text, such as "{actual.labels[0]}"' if isinstance(actual, Labelled) else "a number"
        raise WorldError(f"`{name}` must be set to {needs}", span)
    if not (isinstance(value, Labelled) and isinstance(actual, Labelled)):
        return value
    for text in value.labels if actual.listed else ():
        refuse_other_text(text, actual.labels, span)
    labels = tuple(dict.fromkeys(actual.labels + value.labels))
    return Labelled(value.recoded(labels), labels, actual.listed)


def _named(value: Scalar, index: Index, rows: Iterable[Node], home: Scope, setting: Setting | None) -> Scalar:
    """The `var` node. Twins in which a variable comes out the same share it."""
    world, inner, rows = home.world, node_of(value), build.in_order(rows)
    name, span = subscripted(home.owner, index), _equations(home)[0].name.span
    sameness = (name, inner, rows)
    if not home.twin or sameness not in world.named:
        text = ", ".join(sorted(each.text for each in home.twin))
        world.named[sameness] = build.var(build.Label(name, text, span), inner, rows)
    node = world.named[sameness]
    if not world.is_flat:
        actual = _actual(home.owner, index, home) if setting else None
        if held := world.holders.get(node_of(actual)) if actual is not None else levels.held_level(inner, home):
            world.holders[node] = held
    return with_node(value, node)
