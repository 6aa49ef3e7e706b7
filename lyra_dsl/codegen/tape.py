"""A tape: a list of NumPy calls that is interpreted, where there are too many to print and compile.

Printing and compiling one call costs as much as a hundred runs of it on a small sample, and interpreting it adds a
fifth of a microsecond to each run. `translation/tapes.py` decides what goes on a tape.
"""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

# A function, the register of its result, and those of its two operands; or those of any other number, and None.
_Call = tuple[Callable[..., Any], int, Any, int | None]


class Instruction:
    """One value: `function` of the `operands`. Without a function it is a `constant`, or comes from outside.

    `node` is the first whose value it is. A partial result has none.
    """

    __slots__ = ("constant", "function", "node", "operands", "region")

    def __init__(
        self, region: Any, function: Any = None, operands: Sequence["Instruction"] = (), constant: Any = None
    ) -> None:
        self.region, self.function, self.operands, self.constant = region, function, operands, constant
        self.node: Any = None


class Tape:
    """A function from `single` values, and then from any lists of values, to a list of results.

    It is empty until it is assembled, so that a step can call it before all its results are known.
    """

    __name__ = "tape"

    def __init__(self, single: int) -> None:
        self._single = single
        self.arrays = 0  # the most that it holds at once
        self._calls: list[_Call] = []
        self._start: list[Any] = []
        self._inputs = self._results = slice(0)

    def assemble(
        self, inputs: Sequence[Instruction], results: Sequence[Instruction], order: Sequence[Instruction]
    ) -> None:
        """Takes the instructions that the results need, which come in `order` after their operands.

        Registers hold the results, the inputs and then the rest. They are allotted from the last call to the first.
        A temporary's is used again once it is dead, which frees its array.
        """
        registers = {each: place for place, each in enumerate([*results, *inputs])}
        start: list[Any] = [None] * len(registers)
        self._results, self._inputs = slice(len(results)), slice(len(results), len(registers))
        self.arrays, first_temporary = len(results), len(registers)
        free: list[int] = []
        for each in reversed(order):
            if each.function is None or (target := registers.get(each)) is None:
                continue
            if target >= first_temporary:
                free.append(target)
            sources = []
            for operand in each.operands:
                if (source := registers.get(operand)) is None:
                    if free and operand.region is each.region:
                        source = registers[operand] = free.pop()
                    else:
                        source = registers[operand] = len(start)
                        start.append(operand.constant)
                        self.arrays += operand.region is each.region
                sources.append(source)
            first, second = sources if len(sources) == 2 else (sources, None)
            self._calls.append((each.function, target, first, second))
        self._calls.reverse()
        self._start = start

    def __call__(self, *given: Any) -> list[Any]:
        registers = self._start.copy()
        registers[self._inputs] = chain(given[: self._single], *given[self._single :])
        read = registers.__getitem__
        for function, target, first, second in self._calls:
            if second is None:
                registers[target] = function(*map(read, first))
            else:
                registers[target] = function(registers[first], registers[second])
        return registers[self._results]


def picked(values: Sequence[Any], places: Sequence[int]) -> list[Any]:
    return [*map(values.__getitem__, places)]
