"""A variable's node in each twin: what its own equation gives, or the value that an intervention sets.

An equation is lowered again only for the settings that can affect it. Hash-consing shares the rest between twins.
"""

from collections.abc import Hashable, Iterable, Sequence

from lyra_dsl.diagnostics import WorldError
from lyra_dsl.ir import Level, RowSet, Var, const, in_order
from lyra_dsl.lowering import core
from lyra_dsl.lowering.core import ACTUAL, Partial, Scalar, Scope, Twin, TwinSetting, Value
from lyra_dsl.lowering.expressions.checks import finite
from lyra_dsl.lowering.expressions.ids import held_level, id_or_number
from lyra_dsl.lowering.expressions.vectors import declared_axes, refuse_question_name
from lyra_dsl.lowering.rows import levels
from lyra_dsl.lowering.variables.arms import right_side, treatment_levels
from lyra_dsl.lowering.variables.feedback import FeedbackLoop
from lyra_dsl.lowering.variables.outline import Outline
from lyra_dsl.semantics import Axes, Index, is_written_as_vector, subscripted
from lyra_dsl.syntax import tree as s
from lyra_dsl.syntax.document import Equation


def lower_variable(name: s.Name, scope: Scope, *, may_be_missing: bool = False) -> Value:
    """The variable as `scope` sees it: in its twin, and as its own equation gives it inside its own setting."""
    scope.refuse_outside_rows(name.name, name.span)
    _, defining, lagged = scope.intervention
    being_set = defining if defining and defining.name == name.name and not lagged else None
    if being_set or scope.names.ordered:  # then a component may be a stand-in, which must not be kept
        return _variable(name, scope, being_set, may_be_missing)
    key = (name.name, name.span, scope.twin, may_be_missing)
    return scope.world.shared(key, lambda: _variable(name, scope, None, may_be_missing))


def _variable(name: s.Name, scope: Scope, being_set: TwinSetting | None, may_be_missing: bool) -> Value:
    home = _home(name.name, scope, scope.twin)

    def scalar(index: Index) -> Scalar:
        natural = being_set is not None and being_set.index in ((), index)
        value = _component(name.name, index, home, natural)
        if isinstance(value, Partial) and not may_be_missing:
            hint = "use the variable that it is made from, with the condition under which it is seen"
            raise WorldError(f"`{name.name}` may be missing, so it can't be used further", name.span, hint)
        return value

    return core.indexed(variable_axes(name.name, scope), scalar)


def variable_axes(name: str, scope: Scope) -> Axes:
    first = scope.names.variables[name][0]
    if not first.ranges and not is_written_as_vector(first.value):
        return ()
    return scope.world.agenda.need(("axes", name), name, first.name.span, lambda: _axes(name, _home(name, scope)))


def _axes(name: str, home: Scope) -> Axes:
    first, *others = home.names.variables[name]
    if not first.ranges:
        whole = home.drawing_per(_declared_levels(home))
        return refuse_question_name(first.name, core.axes_of(whole.lower(first.value)))
    found = declared_axes(first.name, first.ranges, home)
    for other in others:
        if declared_axes(other.name, other.ranges, home) != found:
            raise WorldError(f"the arms of `{name}` have different ranges", other.head)
    return refuse_question_name(first.name, found)


def _home(name: str, scope: Scope, twin: Twin = ACTUAL) -> Scope:
    """The scope of the variable's own equation, with only the settings that can reach it."""
    return Scope.of_entry(scope.world, name, scope.names.variables[name][0].value, twin)


def _equations(home: Scope) -> Sequence[Equation]:
    return home.names.variables[home.owner]


def _declared_levels(home: Scope) -> tuple[Level, ...] | None:
    """The levels after `per`, which one arm may give for all."""
    saying = [(levels.per(each.per, home), each) for each in _equations(home) if each.per is not None]
    for found, equation in saying[1:]:
        if levels.closure(found) != levels.closure(saying[0][0]):
            raise WorldError(f"the arms of `{home.owner}` differ in `per`", equation.head)
    return saying[0][0] if saying else None


def _key(name: str, index: Index, twin: Twin, is_set: bool = False) -> Hashable:
    return "variable", name, index, twin, is_set


def _component(name: str, index: Index, home: Scope, natural: bool = False) -> Scalar:
    world, twin = home.world, home.twin
    setting = _setting(name, index, twin) if twin and not natural else None
    if (done := world.agenda.done(key := _key(name, index, twin, setting is not None))) is not None:
        return done  # type: ignore[no-any-return]
    equations, label = _equations(home), subscripted(name, index)
    span = equations[0].name.span
    outline = _outline(name, index, home) if setting or (home.twin and equations[0].arm) else None
    rows = _declared_levels(home)
    # A setting, or the one arm that it leaves, may vary over fewer levels than the variable has.
    only = world.only_level
    least = outline.levels_in(home) if outline else only.levels if setting and only else frozenset()
    if rows is None and setting and outline and not only:
        rows = levels.finest(least)
    may_loop = rows is not None and world.names.ordered and not natural
    loop = FeedbackLoop(world, key, label, rows or (), world.names.is_text(name)) if may_loop else None

    def work() -> Scalar:
        value = _set(setting, index, rows, outline, home) if setting else _own(index, rows, home)
        inner = core.node_of(value)
        found = rows if rows is not None else levels.finest(inner.levels | least | _choosing(setting, home))
        levels.refuse_unshared(levels.closure(found), (setting or equations[0]).value.span)
        named = _named(loop.conformed(value) if loop else value, label, found, home, outline.values if outline else 2)
        if held := outline.holds if setting and outline else held_level(inner, home):
            world.holders[core.node_of(named)] = held
        if loop:
            loop.close(named, span)
        return named

    return world.agenda.need(key, label, span, work, loop.stand_in if loop else None)


def _setting(name: str, index: Index, twin: Twin) -> TwinSetting | None:
    found = [setting for setting in twin if setting.name == name and setting.index in ((), index)]
    return max(found, key=lambda setting: len(setting.index), default=None)


def _outline(name: str, index: Index, home: Scope) -> Outline | None:
    """Of the variable in the actual world. That may need this very twin, as a choice made on its gain does."""
    world, key = home.world, _key(name, index, ACTUAL)

    def find() -> Outline:
        return Outline.of(_component(name, index, _home(name, home)), home)

    if world.agenda.done(key) is not None or world.graph.ancestors(name).isdisjoint(world.agenda.open_names()):
        return find()
    return world.guess_for_now(("outline", key), find)


def _own(index: Index, rows: tuple[Level, ...] | None, home: Scope) -> Scalar:
    """What the variable's own equation gives."""
    equations = _equations(home)
    scope, span = home.drawing_per(rows), equations[0].value.span
    value = right_side(equations, variable_axes(home.owner, home), index, scope)
    if rows is not None:
        levels.refuse_finer([core.node_of(value), RowSet(_choosing(None, home))], rows, "its right side", span, home)
    return core.with_node(value, finite(home, core.node_of(value), "the value", span, bool(index)))


def _choosing(setting: TwinSetting | None, home: Scope) -> frozenset[Level]:
    """The levels of the treatments that choose the variable's arm."""
    first = _equations(home)[0]
    return treatment_levels(first, home) if first.arm and not setting else frozenset()


def _set(
    setting: TwinSetting, index: Index, rows: tuple[Level, ...] | None, outline: Outline | None, home: Scope
) -> Scalar:
    """What a setting gives the variable. Without levels, one that happens to be constant may be set row by row."""
    name, span, position = home.owner, setting.value.span, () if setting.index else index
    scope = setting.scope.with_intervention(twin=home.twin, defining=setting)
    per = home.drawing_per(rows).noise.per or ()
    scope = scope.with_noise(component=scope.noise.component + subscripted("", position), per=per)
    given = scope.lower(setting.value)
    hint = _one_for_each_id(given, setting, rows or ()) if core.axes_of(given) else None
    value = core.component(given, variable_axes(name, home) if position else (), position, name, span, hint)
    if rows is not None and (extra := levels.finer(core.node_of(value), rows, span)):
        message = f"`{name}` can't be set to a finer value: only this varies over {levels.listing(extra)}"
        raise WorldError(message, span, "aggregate the value, or give the variable a finer `per`")
    return outline.conformed(id_or_number(value, outline.holds, span, home), name, span) if outline else value


def _one_for_each_id(vector: Value, setting: TwinSetting, rows: Sequence[Level]) -> str:
    """The hint for `y(A=[1, 0, 1])`, which means a value for each period."""
    text, ids = setting.value.written, core.axes_of(vector)[0]
    if not (fitting := [level for level in levels.closure(rows) if level.ordered or level.size is const(len(ids))]):
        return f"a setting gives one value: pick it with an index, as in `{text}[{ids[0]}]`"
    level = max(fitting, key=lambda level: (level.size is const(len(ids)), level.ordered, level.position))
    shift = ids[0] - level.first
    index = level.name + (f" {'+' if shift > 0 else '-'} {abs(shift)}" if shift else "")
    return f"for a value in each `{level.name}`, write `{text}[{index}]`"


def _named(value: Scalar, label: str, rows: Iterable[Level], home: Scope, actual_values: float) -> Scalar:
    """The `Var` node. Twins in which a variable comes out the same share it."""
    named, inner, rows = home.world.named, core.node_of(value), in_order(rows)
    if not home.twin or (label, inner, rows) not in named:
        twin = ", ".join(sorted(each.text for each in home.twin)) if home.twin else ""
        named[label, inner, rows] = Var(inner, label, rows, twin, _equations(home)[0].name.span, actual_values)
    return core.with_node(value, named[label, inner, rows])
