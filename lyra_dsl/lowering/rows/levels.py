"""Levels, `per`, and the values that hold a level's ids.

A level's size may depend on variables, so an intervention may give a twin a level of its own. Rows can be paired
between twins only at the levels that they share.
"""

from collections.abc import Iterable, Sequence

from lyra_dsl import ir
from lyra_dsl.diagnostics import Span, WorldError
from lyra_dsl.ir import ROW, ZERO, Kind, Level, Node, const
from lyra_dsl.ir.walk import postorder, unwrap
from lyra_dsl.lowering.core import Scope
from lyra_dsl.semantics import resolve_level
from lyra_dsl.syntax import tree as s
from lyra_dsl.syntax.document import LevelEntry


class UnsharedRowsError(WorldError):
    """Rows of two twins are paired, at a level whose size the twins don't share."""


def level(name: str, scope: Scope) -> Level:
    """The level's node in the scope's twin."""
    entry = scope.names.levels[name]
    own = Scope.of_entry(scope.world, name, entry.size, scope.twin)
    return scope.world.agenda.need(("level", name, own.twin), name, entry.name.span, lambda: _build(entry, own))


def _build(entry: LevelEntry, scope: Scope) -> Level:
    name, span = entry.name.name, entry.size.span
    if entry.ordered and (ordered := scope.names.ordered) and ordered.name != name:
        raise WorldError(f"only one level may be ordered, and `{ordered.name}` already is", entry.name.span)
    parents = tuple(named(parent, scope) for parent in entry.within)
    size = scope.drawing_per(parents).number(entry.size)
    if extra := finest(size.levels - closure(parents)):
        message = f"the size of `{name}` varies over {listing(extra)}, which `{name}` is not within"
        raise WorldError(message, span, f"add `within: {extra[0].name}`, or make the size coarser")
    if size is not ir.N:
        size = scope.within(size, ZERO, None, "the size", "a whole number, at least 0", span)
    first = scope.whole(entry.first, f"`first` of `{name}`") if entry.first else 0
    return Level(name, scope.names.level_positions[name], size, parents, entry.ordered, first, entry.name.span)


def named(name: s.Name, scope: Scope, among: Iterable[Level] = ()) -> Level:
    """The level of that name: the one `among` some value's levels, which may be another twin's, or the scope's."""
    declared = resolve_level(name, scope.names).name.name
    return next((each for each in among if each.name == declared), None) or level(declared, scope)


def ordered_level(scope: Scope, among: Iterable[Level] = ()) -> Level:
    """As `named`. A function whose signature is `along_time` can count on there being one."""
    assert scope.names.ordered
    return named(scope.names.ordered, scope, among)


def per(names: Sequence[s.Name], scope: Scope) -> tuple[Level, ...]:
    if len(names) == 1 and names[0].name == "all":
        return ()
    return ir.in_order(named(name, scope) for name in names)


def closure(levels: Iterable[Level]) -> frozenset[Level]:
    """The levels, and all that they lie within."""
    return frozenset().union(*[each.levels for each in levels])


def finest(levels: Iterable[Level]) -> tuple[Level, ...]:
    """The levels that no other of them lies within."""
    if len(levels := set(levels)) < 2:
        return tuple(levels)
    return ir.in_order(levels - closure(parent for each in levels for parent in each.over))


def listing(levels: Sequence[Level]) -> str:
    return " and ".join("the rows" if each is ROW else f"`{each.name}`" for each in levels)


def refuse_unshared(levels: frozenset[Level], span: Span) -> None:
    seen: set[str] = set()
    for each in ir.in_order(levels) if len(levels) > 1 else ():
        if each.name in seen:
            message = f"the twins don't share the size of `{each.name}`, so their rows can't be paired"
            raise UnsharedRowsError(message, span, "compare means or totals instead: `E[y(treat=1)] - E[y(treat=0)]`")
        seen.add(each.name)


def finer(node: Node, rows: Iterable[Level], span: Span) -> tuple[Level, ...]:
    """The finest levels that `node` varies over beyond `rows`."""
    if node.levels.issubset(rows := tuple(rows)):
        return ()
    allowed = closure(rows)
    if extra := finest(node.levels - allowed):
        refuse_unshared(node.levels | allowed, span)
    return extra


def refuse_finer(nodes: Sequence[Node], levels: Sequence[Level], what: str, span: Span, scope: Scope) -> None:
    """Refuses values that vary over more than `levels`, where the owner of the scope needs them."""
    allowed = closure(levels)
    for node in nodes:
        if extra := finer(node, levels, span):
            inputs = postorder([node], lambda it: () if isinstance(it, ir.Var) or it.levels <= allowed else it.args)
            names = [each.name for each in inputs if isinstance(each, ir.Var) and each.levels - allowed][:1]
            culprit = f"`{names[0]}`" if names else what
            own = [each.name for each in finest(levels)]
            by = "all" if not own else own[0] if len(own) == 1 else f"[{', '.join(own)}]"
            message = f"`{scope.owner}` is per {', '.join(own) or 'all'}, but {culprit} varies over {listing(extra)}"
            holding = [each for each, held in scope.world.holders.items() if held == extra[0].name]
            holders = [each.name for each in holding if isinstance(each, ir.Var)]
            fix = f"aggregate the finer value, as in `mean(..., by={by})`, or change `per`"
            if len(own) == 1 and not holders and _may_nest(finest(levels)[0], extra[0]):
                outer = extra[0].name
                fix = (
                    f"if each {outer} has its own, write `{by}: {{within: {outer}, size: ...}}` under `levels`; "
                    f"if the two cross, write `per {outer}, {by}`; or {fix}"
                )
            hint = f"look it up by an id, as in `...[{holders[0]}]`; or {fix}" if holders else fix
            raise WorldError(message, span, hint, about=[scope.owner, *names])


def _may_nest(inner: Level, outer: Level) -> bool:
    """Whether a level that crosses an earlier one may have been meant to lie within it."""
    return outer is not ROW and not inner.over and inner.position > outer.position


def refuse_restarting(of: Level, span: Span) -> None:
    if of.ordered and of.over:
        message = f"the ids of `{of.name}` restart in each {listing(of.over)}, so an id doesn't name one row"
        raise WorldError(message, span, "`lag` reads earlier rows")


def id_count(of: Level) -> Node:
    if not of.over:
        return of.size
    return ir.Aggregate.within([], ir.Summary("count", Kind.INTEGER), ir.LevelId(of), ir.RowSet([of]))


def checked_ids(ids: Node, of: Level, span: Span, scope: Scope) -> Node:
    source = unwrap(ids)
    while isinstance(source, ir.Lookup):
        source = unwrap(source.value)
    if source.ids_of is of:
        return ids
    first, name = of.first, of.name
    return scope.within(ids, const(first), id_count(of) + (first - 1), "an id", f"one of those of `{name}`", span)
