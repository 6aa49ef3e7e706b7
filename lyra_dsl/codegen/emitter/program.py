"""Prints a schedule as the Python function `prepare(params)`, which returns the function `simulate(seed)`.

What depends on params alone is computed in `prepare`. Each stage becomes a local function, which `Blocks` calls on each
block of rows, and each loop becomes a `for` statement over the periods.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from lyra_dsl.codegen import expressions as py
from lyra_dsl.codegen.emitter.names import Identifiers
from lyra_dsl.codegen.emitter.scope import CodeScope, Listing, Printed
from lyra_dsl.codegen.loops import Loop
from lyra_dsl.codegen.schedule import BlockStage, Schedule, Unit, members
from lyra_dsl.codegen.steps import (
    AheadStep,
    BroadcastStep,
    CheckStep,
    FunctionStep,
    LagStep,
    ListStep,
    ParameterStep,
    PeriodStep,
    RowsStep,
    Step,
    TotalStep,
    walk,
)
from lyra_dsl.passes import Pass
from lyra_dsl.runtime.execution.blocks import Blocks
from lyra_dsl.runtime.ragged.periods import Past, draw_ahead, periods

_OUR_NAMES = ("np", "params", "seed", "counters", "out", "prepare", "simulate")
_MODULE_NAMES = ("LAYOUT", "sample", "sample_truths", "PARAMS", "TRUTHS", "functools", "operator", "secrets")
_QUIET = '@np.errstate(all="ignore")  # a branch that is not chosen may hold anything'


class Emitter:
    """Fills `listing`, and adds to `imports` the functions that the code calls.

    With `table`, the rows of a table, `simulate` returns its last stage, unrun. Otherwise it returns the outputs.
    """

    def __init__(self, schedule: Schedule, table: Step | None, imports: dict[Any, str]) -> None:
        self._schedule, self._outputs = schedule, set(schedule.outputs)
        self._table_stage = table and schedule.order[-1]
        self._stages = {step: it for it in schedule.order if isinstance(it, BlockStage) for step in members(it)}
        self._leaving = {loop: self._leaving_loop(loop) for loop in set(schedule.loops.values())}
        self._stored = {step for steps in self._leaving.values() for step in steps}
        self._fixed = fixed = _fixed(schedule.order)
        inlined = set(filter(self._can_inline, schedule.steps))
        self._held = Counter(step.rows for step in schedule.steps if self._is_held_whole(step, step in inlined))
        names = Identifiers([*_OUR_NAMES, *_MODULE_NAMES, *imports.values()])
        self.listing = Listing(
            names, imports, inlined, set(filter(self._is_bare_check, schedule.steps)), self._owners()
        )
        self.listing.lines += [(_QUIET, None), ("def prepare(params):", None)]
        outer = CodeScope(self.listing, [])
        for step in sorted(fixed, key=lambda step: not isinstance(step, ParameterStep)):
            self._unit(step, outer)
        for line in ("", _QUIET, "def simulate(seed):"):
            outer.line(line)
        self._simulate([entry for entry in schedule.order if entry not in fixed], table, outer)
        outer.line("")
        outer.line("return simulate")

    def _simulate(self, order: Sequence[Unit | BlockStage], table: Step | None, outer: CodeScope) -> None:
        top, outputs = CodeScope(self.listing, order, outer), self._schedule.outputs
        for entry in order:
            if not isinstance(entry, BlockStage):
                self._unit(entry, top)
            elif table and entry is self._table_stage:
                top.line(f"return {self._stage(entry, top, outputs, table)[0]}")
            else:
                self._gather(entry, top)
        if table is None:
            top.line(f"return [{top.code(*outputs)}]")

    def _home(self, step: Step) -> Loop | BlockStage | None:
        return self._schedule.loops.get(step) or self._stages.get(step)

    def _can_inline(self, step: Step) -> bool:
        users = self._schedule.users[step]
        is_statement = isinstance(step, (AheadStep, CheckStep, TotalStep))
        if step.name or is_statement or step in self._outputs or step in self._stored:
            return False
        if len(users) != 1 or (step in self._fixed) != (users[0] in self._fixed):
            return False
        if isinstance(users[0], LagStep) and users[0] in self._schedule.loops and users[0].operand is step:
            return False  # it is recorded at the period's end, by when the pasts that it reads may have moved on
        return self._home(users[0]) is self._home(step)

    def _can_defer(self, column: Step) -> bool:
        """Whether a column of coarser values can wait to be broadcast until it is stored."""
        is_plain = isinstance(column, BroadcastStep) and column.operand not in self.listing.inlined
        return is_plain and not self._schedule.users[column] and Pass.defer_broadcasts.is_on

    def _is_only_a_column(self, step: Step, loop: Loop) -> bool:
        """Whether a loop's periods can wait to be joined until they are stored."""
        is_in_table = self._table_stage is not None and self._stages.get(step) is self._table_stage
        is_read_later = any(self._home(user) is not loop or user in loop.totals for user in self._schedule.users[step])
        return is_in_table and not is_read_later and self._schedule.outputs.count(step) == 1

    def _is_bare_check(self, step: Step) -> bool:
        """Whether a check can be a statement of its own, since its users can read the unchecked value's name."""
        if not isinstance(step, CheckStep) or self._can_inline(step.operand):
            return False
        if not self._schedule.users[step] and step not in self._outputs:
            return True
        home = self._home(step)
        shared = step in self._stored or (step in self._stages and self._is_held_whole(step, False))
        feeds_loop = any(self._home(user) is not home for user in self._schedule.users[step])
        return home is not None and not shared and not feeds_loop

    def _is_held_whole(self, step: Step, inlined: bool) -> bool:
        """Whether an array over all the step's rows is stored, and not just one block's or period's part."""
        if stage := self._stages.get(step):
            if step in self._outputs and stage is not self._table_stage:
                return True
            return any(self._stages.get(user) is not stage for user in self._schedule.users[step])
        return step in self._stored if step in self._schedule.loops else not inlined or isinstance(step, BroadcastStep)

    def _owners(self) -> dict[Step, str]:
        owners: dict[Step, str] = {}
        for step in reversed(self._schedule.steps):
            named = (owners[user] for user in self._schedule.users[step] if owners.get(user, "value") != "value")
            owners[step] = step.name or next(named, "value")
        return owners

    def _unit(self, unit: Unit, scope: CodeScope) -> None:
        if isinstance(unit, Loop):
            self._loop(unit, scope)
        elif isinstance(unit, FunctionStep):
            self._function(unit, scope)
        elif isinstance(unit, RowsStep) and unit.levels and self._held[unit]:
            scope.assign(unit, scope.code(py.method(unit.expression, "reserve", self._held[unit])))
        else:
            scope.write(unit)

    def _function(self, function: FunctionStep, outer: CodeScope) -> None:
        steps = walk([*function.checks, function.result], known=function.args)
        once = [step for step, uses in Counter(arg for step in steps for arg in step.needs).items() if uses == 1]
        self.listing.inlined.update(step for step in once if not step.name and not isinstance(step, CheckStep))
        self.listing.owners |= dict.fromkeys(steps, function.name)
        scope = CodeScope(self.listing, steps, outer)
        outer.line(f"def {outer.declare(function)}({', '.join(map(scope.declare, function.parameters))}):")
        for step in steps:
            scope.write(step)
        scope.line(f"return {scope.code(function.result)}")

    def _gather(self, stage: BlockStage, top: CodeScope) -> None:
        results = [step for step in members(stage) if self._is_held_whole(step, False)]
        assert not any(step.is_bundle for step in results), "a bundle can't be stored"
        blocks, scope = self._stage(stage, top, results)
        kinds = ", ".join(f"({top.code(_rows_of(step), step.dtype or float)})" for step in results)
        top.line(f"[{', '.join([top.declare(step, scope.code(step)) for step in results])}] = {blocks}.gather({kinds})")

    def _stage(
        self, stage: BlockStage, top: CodeScope, results: Sequence[Step], table: Step | None = None
    ) -> tuple[str, CodeScope]:
        """Defines the stage's function, and gives the code of its `Blocks` and the function's scope."""
        rows, given = _from_outside(members(stage), results, self._schedule.level)
        rows = list(dict.fromkeys([table, *rows])) if table else rows
        name = self.listing.names.fresh("columns" if table else "stage")
        top.line("")
        top.line(f"def {name}({top.code(*rows, *given)}):")
        scope = CodeScope(self.listing, stage.units, top)
        deferred = set(filter(self._can_defer, results)).intersection(stage.units) if table else set()
        for unit in stage.units:
            if unit not in deferred:
                self._unit(unit, scope)
        codes = [_deferred(step, scope) if step in deferred else scope.code(step) for step in results]
        codes = ["*" * isinstance(step, ListStep) + code for step, code in zip(results, codes, strict=True)]
        scope.line(f"return [{', '.join(codes)}]")
        top.line("")
        parts = [name, _wholes(top, rows, given), f"width={scope.arrays + 2}"]
        if loops := [unit for unit in stage.units if isinstance(unit, Loop)]:
            parts += [f"along={loops[0].along.name!r}", f"calls={sum(len(loop.steps) for loop in loops)}"]
        return f"{top.code(Blocks)}({', '.join(parts)})", scope

    def _leaving_loop(self, loop: Loop) -> list[Step]:
        """The steps that are needed over all periods once the loop is done, with what it takes to make their rows."""
        inside, users = set(members(loop)), self._schedule.users

        def makings(step: Step) -> list[Step]:
            return [each for each in (step.args if isinstance(step, RowsStep) else step.needs[:1]) if each in inside]

        return walk([it for it in loop.steps if it in self._outputs or not inside.issuperset(users[it])], makings)

    def _loop(self, loop: Loop, outer: CodeScope) -> None:
        level, leaving = repr(loop.along.name), self._leaving[loop]
        pasts = self._start_pasts(loop, outer)
        for total in loop.totals:
            outer.assign(total, f"np.zeros({outer.code(_rows_of(total))}.size)")
        scope = CodeScope(self.listing, loop.steps, outer, "_t")
        rows, given = _from_outside(loop.steps, [], loop.along)
        parts = ", ".join([scope.declare(step) for step in rows + given])
        targets, sources = [f"[{parts}]"], [f"{outer.code(periods)}({level}, {_wholes(outer, rows, given)})"]
        ahead = [step for step in loop.steps if isinstance(step, AheadStep)]
        for shared, first in dict.fromkeys((step.rows, step.first_periods) for step in ahead):
            own = [step for step in ahead if (step.rows, step.first_periods) == (shared, first)]
            draw = f"lambda counters: [{outer.code(*[step.expression for step in own])}]"
            draw += f", first={first}" if first else ""
            sources.append(self.listing.names.fresh("noise"))
            outer.line(f"{sources[-1]} = {outer.code(draw_ahead)}({outer.code(shared)}, seed, {draw})")
            targets.append(f"[{', '.join(map(scope.declare, own))}]")
        zipped = f"zip({', '.join(sources)})" if ahead else sources[0]
        outer.line(f"for {', '.join(targets)} in {zipped}:")
        for step in loop.steps:
            if isinstance(step, LagStep):
                source, default, lag_rows = step.args
                scope.write(step, py.method(Printed(pasts[source]), "lag", step.periods, default, lag_rows))
            else:
                scope.write(step)
        for total in loop.totals:
            scope.line(f"{outer.code(total)} += {scope.code(total.operand)}")
        for step, past in pasts.items():
            scope.line(f"{past}.record({scope.code(step)})")
        for step in loop.steps:
            if isinstance(step, PeriodStep) and (bundle := next((it for it in step.args if it.is_bundle), None)):
                outer.line(f"{scope.code(bundle)} = None  # it is large, and another loop may be about to make its own")
        for step in leaving:
            if isinstance(step, RowsStep):
                self._unit(step, outer)
            elif self._is_only_a_column(step, loop):
                outer.declare(step, f"lambda out: {pasts[step]}.over({outer.code(_rows_of(step))}, out)")
            else:
                outer.assign(step, f"{pasts[step]}.over({outer.code(_rows_of(step))})")

    def _start_pasts(self, loop: Loop, outer: CodeScope) -> dict[Step, str]:
        depths: dict[Step, int] = {}
        for step in loop.steps:
            if isinstance(step, LagStep):
                depths[step.operand] = max(step.periods, depths.get(step.operand, 0))
        limits = {step: f", depth={depth}" for step, depth in depths.items()}
        limits |= {step: "" for step in self._leaving[loop] if not isinstance(step, RowsStep)}
        pasts = {step: self.listing.name_for(step, "_past") for step in limits}
        for step, limit in limits.items():
            outer.line(f"{pasts[step]} = {outer.code(Past)}({loop.along.name!r}{limit})")
        return pasts


def _fixed(order: Sequence[Unit | BlockStage]) -> dict[Step, None]:
    """The steps that only params go into, in order."""
    fixed: dict[Step, None] = {}
    for step in order:
        if isinstance(step, Step) and not isinstance(step, RowsStep) and fixed.keys() >= {*step.needs}:
            fixed[step] = None
    return fixed


def _deferred(column: Step, scope: CodeScope) -> str:
    """A function that broadcasts it, and may be given the place where it is to be stored."""
    return f"lambda out: {scope.code(py.method(column.rows, 'broadcast', *column.args[1:], py.Local.out))}"


def _rows_of(step: Step) -> Step:
    return step.rows or step


def _wholes(scope: CodeScope, rows: Sequence[Step], given: Sequence[Step]) -> str:
    pairs = ", ".join(f"({scope.code(step, _rows_of(step))})" for step in given)
    return f"[{scope.code(*rows)}], [{pairs}]" if given else f"[{scope.code(*rows)}]"


def _from_outside(steps: Sequence[Step], results: Iterable[Step], level: object) -> tuple[list[Step], list[Step]]:
    """The rows and the values that `steps` take from outside, and need a window of because they vary over `level`."""
    inside = set(steps)
    needed = [each for step in steps for each in step.needs] + list(results)
    outside = [each for each in dict.fromkeys(needed) if each not in inside and level in each.levels]
    given = [each for each in outside if not isinstance(each, RowsStep)]
    return [each for each in dict.fromkeys(map(_rows_of, outside)) if each not in inside], given
