"""Steps for the regions that are large enough for a tape. The later stages see each as one step, however wide it is."""

from collections.abc import Container, Sequence
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from lyra_dsl.analysis.ties import Ties
from lyra_dsl.codegen import expressions as py
from lyra_dsl.codegen.steps import Levels, ListStep, PeriodStep, RowsStep, Step, TapeStep, sorted_levels, walk
from lyra_dsl.codegen.tape import Instruction, Tape, picked
from lyra_dsl.codegen.translation.builder import Builder, inputs_of, step_of
from lyra_dsl.codegen.translation.regions import Region, Regions
from lyra_dsl.ir import Assert, Kind, Node
from lyra_dsl.ir.walk import postorder

FEWEST_CALLS = 5_000  # with fewer, a study soon repays the time that compiling them takes


class _Plan(NamedTuple):
    """What a tape reads from steps of their own and from `earlier` tapes, and the place of each of its results."""

    region: Region
    single: Sequence[Instruction]
    earlier: Sequence[TapeStep]
    results: dict[Instruction, int]


class Translator(Builder):
    """A builder that translates a node once it is asked for, and reads it from a tape where it lies on one."""

    def __init__(self, proven: Container[Node], ties: Ties, for_reading: bool) -> None:
        super().__init__(proven, ties, for_reading)
        self._instructions: dict[Node, Instruction] = {}
        self._tapes: dict[Region, TapeStep] = {}
        self._plans: dict[TapeStep, _Plan] = {}

    def __getitem__(self, node: Node) -> Step:
        if node not in self.steps:
            self.translate([node])
        return self.steps[node]

    def find_regions(self, roots: Sequence[Node]) -> list[Node]:
        """Returns the nodes that lie in none, among which are the assertions that must be checked."""
        regions = Regions(roots, self)
        self._instructions = regions.made
        return regions.outside

    def translate(self, roots: Sequence[Node | Region]) -> list[Node | Region]:
        """Gives steps to the roots and to all that they need, and lists what had none."""
        order = postorder(roots, self._inputs, self.steps)
        for each in order:
            if isinstance(each, Region):
                self._tapes[each] = self._tapes.get(each) or self._tape(each)
            elif each not in self.steps:
                self.steps[each] = self._element(each) if self._region_of(each) else step_of(each, self)
        return order

    def columns(self, nodes: Sequence[Node], table: Levels) -> list[Step]:
        """The nodes over a table's rows. Neighbours from one tape share a `ListStep`."""

        def region_over_table(node: Node) -> Region | None:
            return region if (region := self._region_of(node)) and region.levels == table else None

        runs = [(region, list(run)) for region, run in groupby(nodes, region_over_table)]
        single = {node: self.broadcast(self[node], table) for region, run in runs if not region for node in run}
        self.translate(regions := [region for region in dict(runs) if region])
        steps = walk([*self.checks, *single.values(), *map(self._tapes.__getitem__, regions)])
        tapes = {region: self._last_tape(region, steps) for region in regions}
        columns: list[Step] = []
        for region, run in runs:
            columns += [self._listed(tapes[region], run)] if region else map(single.__getitem__, run)
        return columns

    def assemble_tapes(self) -> None:
        """Once every step has been asked for."""
        for step, (region, single, earlier, results) in self._plans.items():
            listed = [each for other in earlier for each in self._plans[other].results]
            inputs = [region.source, *single, *listed]
            # Scalars take no room. An array is made just before it is used, so that few are held at once.
            order = postorder(results, attrgetter("operands"), set(inputs)) if region.levels else region.instructions
            step.tape.assemble(inputs, list(results), order)
        for plan in self._plans.values():
            plan.region.instructions.clear()  # a cycle, which would keep them all alive

    def _place(self, step: TapeStep, result: Instruction) -> int:
        results = self._plans[step].results
        return results.setdefault(result, len(results))

    def _region_of(self, node: Node) -> Region | None:
        made = self._instructions.get(node)
        return made.region if made and _is_taped(made.region) else None

    def _inputs(self, each: Node | Region) -> Sequence[Node | Region]:
        if each in self._instructions and each in self.proven:  # any assertion in what it drops is listed as outside
            return [each.value] if isinstance(each, Assert) else ()
        if not isinstance(each, Region):
            return [region] if (region := self._region_of(each)) else inputs_of(each, self)
        if each in self._tapes:
            return ()
        single, earlier = _foreign(each)
        return [*sorted_levels(each.levels), *[it.node for it in single], *earlier]

    def _tape(self, region: Region) -> TapeStep:
        levels, (single, earlier) = region.levels, _foreign(region)
        for other, instructions in earlier.items():
            for each in instructions:
                self._place(self._tapes[other], each)
        floats = zip(single, self.floats([it.node for it in single]), strict=True)
        values = [self.broadcast(step, levels) if each.region.levels else step for each, step in floats]
        lists = [self._tapes[other] for other in earlier]
        tape = Tape(1 + len(single))
        call = py.call(tape, self.counters(levels) if region.varies else py.Local.params, *values, *lists)
        rows = self.rows(levels) if levels else None
        step = TapeStep(call, None, levels, rows, name="results", is_random=region.draws, tape=tape)
        self._plans[step] = _Plan(region, single, lists, {})
        return step

    def _element(self, node: Node) -> Step:
        made = self._instructions[node]
        step = self._tapes[made.region]
        element = self.pointwise(py.index(step, self._place(step, made)), unpacks=True)
        return self.cast(element, bool) if node.kind == Kind.BOOLEAN else element

    def _listed(self, step: TapeStep, nodes: Sequence[Node]) -> Step:
        places = tuple([self._place(step, self._instructions[node]) for node in nodes])
        return self.step(py.call(picked, step, places), None, step.levels, ListStep, unpacks=True)

    def _last_tape(self, region: Region, steps: Sequence[Step]) -> TapeStep:
        """A list can't be stored, so its tape must run in the last stage. If it is needed earlier, it runs twice."""
        after: set[Step] = {self._tapes[region]}
        for step in steps:
            if not after.isdisjoint(step.needs):
                after.add(step)
                is_by_row = step.levels == region.levels and all(arg.levels <= step.levels for arg in step.args)
                if step.crosses or not is_by_row or isinstance(step, (RowsStep, PeriodStep)):
                    return self._tape(region)
        return self._tapes[region]


def _is_taped(region: Region) -> bool:
    return len(region.instructions) >= FEWEST_CALLS


def _foreign(region: Region) -> tuple[list[Instruction], dict[Region, list[Instruction]]]:
    """What it reads from steps of their own, and from each tape of scalars, whose results it takes as one list."""
    single: list[Instruction] = []
    earlier: dict[Region, list[Instruction]] = {}
    for each in region.foreign:
        is_listed = _is_taped(each.region) and not each.region.levels
        (earlier.setdefault(each.region, []) if is_listed else single).append(each)
    return single, earlier
