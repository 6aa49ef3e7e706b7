"""Finds the steps that must run period by period, and makes a loop over the ordered level of each group of them.

A variable that feeds back through a lag makes a cycle among the steps. The cycles are the strongly connected components
of the graph, found by Kosaraju's algorithm (Sharir, 1981). Other steps then move into a loop where that saves memory.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from lyra_dsl.codegen import expressions as py
from lyra_dsl.codegen.steps import (
    AheadStep,
    BroadcastStep,
    DrawStep,
    LagStep,
    PeriodStep,
    RowsStep,
    Step,
    TotalStep,
    closure,
    sorted_levels,
    steps_in,
    walk,
)
from lyra_dsl.diagnostics import WorldError
from lyra_dsl.ir import Level
from lyra_dsl.passes import Pass

_MOST_INLINED = 12  # steps in one expression


@dataclass(eq=False)
class Loop:
    along: Level
    steps: list[Step]  # in the order in which one period computes them
    totals: list[Step] = field(default_factory=list)  # the sums over the periods that it adds to as it goes

    @property
    def makes_rows(self) -> bool:
        """Whether a level's size feeds back, so that its rows only come to exist period by period."""
        return any(isinstance(step, (RowsStep, PeriodStep)) for step in self.steps)


def find_loops(steps: list[Step], users: dict[Step, list[Step]], outputs: Sequence[Step]) -> dict[Step, Loop]:
    """The loop of each step that has one. `steps` is in postorder, and gains any copies that the loops need."""
    loops: dict[Step, Loop] = {}
    if not any(isinstance(step, (LagStep, PeriodStep)) for step in steps):
        return loops
    seen: set[Step] = set()
    for step in reversed(steps):
        cycle = walk([step], users.__getitem__, seen)
        seen.update(cycle)
        if len(cycle) > 1 or step in step.args:
            loops |= dict.fromkeys(cycle, _loop_of(cycle))
    rounds = [step for step in steps if isinstance(step, PeriodStep)]
    for step in rounds:
        if step not in loops and (along := next((it for it in step.levels if it.ordered), None)):
            loops[step] = Loop(along, [step])
    for step in steps:
        if step.unpacks and step not in loops and (loop := loops.get(step.args[0])):
            loops[step] = loop
            loop.steps.append(step)
    for loop in dict.fromkeys(loops[step] for step in rounds if step in loops):
        _take_followers(loop, steps, users, loops)
    _take_inputs(steps, users, set(outputs), loops)
    if Pass.draw_ahead.is_on:
        _take_noise(steps, users, set(outputs), loops)
    for loop in set(loops.values()):
        _put_in_order(loop, loops)
    return loops


def _loop_of(cycle: list[Step]) -> Loop:
    along = next(step.along for step in cycle if isinstance(step, LagStep))
    for step in cycle:
        if not _fits_one_period(step, along):
            name = along.name
            raise WorldError(
                f"this feeds back into itself through `lag`, but needs the values of other `{name}`s, even later ones",
                step.span or next((each.span for each in cycle if each.span), along.span),
                f"build it up with `lag` or, if it is an aggregate, add `{name}` to its `by`",
            )
    return Loop(along, cycle)


def _fits_one_period(step: Step, along: Level) -> bool:
    if isinstance(step, LagStep):
        return step.along is along
    return along in step.levels and along not in step.crosses and along not in step.numbered_across


def _take_followers(
    loop: Loop, steps: Sequence[Step], users: Mapping[Step, list[Step]], loops: dict[Step, Loop]
) -> None:
    """Move into the loop of a `PeriodStep` what follows from it period by period, so that its rows need not be kept."""

    def followers(step: Step) -> list[Step]:
        return users[step] + (loops[step].steps if step in loops else [])

    later = set(walk(loop.steps, followers)).difference(loop.steps)
    for step in walk([it for it in steps if it in later], lambda it: [each for each in it.needs if each in later]):
        if step in loops or step.is_bundle or isinstance(step, LagStep) or later.intersection(step.needs):
            continue
        if isinstance(step, TotalStep) and step.operand in loop.steps:
            loop.totals.append(step)
        elif _fits_one_period(step, loop.along):
            loops[step] = loop
            loop.steps.append(step)
            later.remove(step)
    loops |= dict.fromkeys(loop.totals, loop)


def _take_inputs(steps: list[Step], users: dict[Step, list[Step]], outputs: set[Step], loops: dict[Step, Loop]) -> None:
    """Move into a loop what only it uses, where storing every period would cost more than it saves.

    That is always so for repeating a coarser value. A loop that makes rows is large enough for it to hold of any step,
    even of one that the loops of several counterfactual worlds then each compute.
    """
    takes_all = {loop for loop in set(loops.values()) if loop.makes_rows}
    for step in steps[::-1]:
        homes = list(dict.fromkeys(loops.get(user) for user in users[step]))
        inside = [loop for loop in homes if loop is not None]
        if step in loops or step in outputs or step.unpacks or not inside or inside != homes:
            continue
        is_large = takes_all.issuperset(inside) and not isinstance(step, RowsStep)
        if (is_large or (isinstance(step, BroadcastStep) and len(inside) == 1)) and _fits_one_period(
            step, inside[0].along
        ):
            for loop in inside:
                own = step if loop is inside[-1] else _copy_for(step, set(loop.steps), steps, users)
                loops[own] = loop
                loop.steps.append(own)


def _take_noise(steps: list[Step], users: dict[Step, list[Step]], outputs: set[Step], loops: dict[Step, Loop]) -> None:
    """Make an `AheadStep` of each function of draws alone that nothing but one loop reads."""
    trees: dict[Step, tuple[object, list[Step]]] = {}  # the expression of the counters, and the steps that it replaces
    for step in list(steps):
        if step in loops or step in outputs or not (found := _of_counters(step, trees, users)):
            continue
        trees[step] = tree, replaced = found
        loop, *others = {loops.get(user) for user in users[step]} or [None]
        if others or loop is None or loop.makes_rows or sorted_levels(step.levels)[-1] is not loop.along:
            continue
        ahead = AheadStep(tree, step.dtype, step.levels, step.rows, name=step.name, is_random=True, span=step.span)
        if len(starts := _periods_as_default(step, users[step])) == len(users[step]):
            ahead.first_periods = max(starts)
        steps[steps.index(step)], users[ahead], loops[ahead] = ahead, users[step], loop
        loop.steps.append(ahead)
        for user in users[ahead]:
            user.substitute({step: ahead})
        for each in replaced:
            for needed in each.needs:
                users[needed].remove(each)
        for needed in ahead.needs:
            users[needed].append(ahead)
        steps[:] = [each for each in steps if each not in replaced]


def _periods_as_default(step: Step, users: Sequence[Step]) -> list[int]:
    return [user.periods for user in users if isinstance(user, LagStep) and user.operand is not step]


def _of_counters(
    step: Step, trees: Mapping[Step, tuple[object, list[Step]]], users: Mapping[Step, list[Step]]
) -> tuple[object, list[Step]] | None:
    """Where the step needs only scalars, its rows' counters, and such `trees` as it alone reads."""
    if type(step) not in (Step, DrawStep) or not step.dtype or step.unpacks or step.crosses or not step.levels:
        return None
    if not (step.is_pointwise or step.is_random) or any(level.size.varies for level in step.levels):
        return None
    counters, replaced = py.method(step.rows, "counters", py.Local.seed), [step]

    def inlined(tree: object) -> object:
        if isinstance(tree, py.Expression):
            return py.Local.counters if tree == counters else tree._replace(parts=tuple(map(inlined, tree.parts)))
        if isinstance(tree, Step) and tree in trees and len(users[tree]) == 1:
            replaced.extend(trees[tree][1])
            return trees[tree][0]
        return tree

    tree = inlined(step.expression)
    return None if closure(steps_in(tree)) or len(replaced) > _MOST_INLINED else (tree, replaced)


def _copy_for(step: Step, takers: set[Step], steps: list[Step], users: dict[Step, list[Step]]) -> Step:
    """A copy of the step, which those of its users that are among `takers` now use instead."""
    own = replace(step)
    steps.insert(steps.index(step), own)
    users[own] = [user for user in users[step] if user in takers]
    users[step] = [user for user in users[step] if user not in takers]
    for user in users[own]:
        user.substitute({step: own})
    for needed in own.needs:
        users[needed].append(own)
    return own


def _put_in_order(loop: Loop, loops: Mapping[Step, Loop]) -> None:
    def same_period(step: Step) -> list[Step]:
        needs = step.args[1:] if isinstance(step, LagStep) else step.needs
        return [needed for needed in needs if loops.get(needed) is loop]

    loop.steps = walk(loop.steps, same_period)
