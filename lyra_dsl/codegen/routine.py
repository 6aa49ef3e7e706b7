"""Compiles some nodes to a Python function, and keeps it for as long as the params leave the same work to do."""

import traceback
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from lyra_dsl.codegen.emitter.constants import array_code
from lyra_dsl.codegen.emitter.program import Emitter
from lyra_dsl.codegen.emitter.scope import Listing
from lyra_dsl.codegen.schedule import Schedule
from lyra_dsl.codegen.steps import Levels
from lyra_dsl.codegen.translation import close_cycles, translate
from lyra_dsl.diagnostics import WorldError
from lyra_dsl.ir import ConstantArray, Level, Node, Parameter, Take, Values, in_order
from lyra_dsl.ir.bulk import in_bulk
from lyra_dsl.ir.walk import dependencies, postorder
from lyra_dsl.passes import check_switches
from lyra_dsl.passes.proofs import proven_nodes
from lyra_dsl.runtime.errors import CannotSample

_FILE_NAME = "<generated sampler>"
_LARGE_TABLE = 50_000  # rows


class Code:
    """One version of the function `prepare`, as text and ready to call."""

    def __init__(self, listing: Listing) -> None:
        self._listing = listing
        self.function = "\n".join([line for line, _ in listing.lines])

    @cached_property
    def prepare(self) -> Callable[[Values], Callable[[Any], Any]]:
        namespace: dict[str, Any] = {"np": np} | {name: thing for thing, name in self._listing.imports.items()}
        namespace |= {name: np.ascontiguousarray(array.entries) for array, name in self._listing.arrays.items()}
        exec(compile(self.function, _FILE_NAME, "exec"), namespace)
        return namespace["prepare"]  # type: ignore[no-any-return]

    def name_of(self, array: ConstantArray) -> str:
        """The array is among the `constants` from then on."""
        return self._listing.global_name(array)

    def constants(self) -> Iterator[str]:
        """The definition of each array that the function reads."""
        for array, name in self._listing.arrays.items():
            yield f"{name} = {array_code(array, self._listing.global_name)}"

    def located(self, error: CannotSample) -> WorldError:
        """The error, pointing at the place in the world that the failing line of code came from."""
        frames = traceback.walk_tb(error.__traceback__)
        steps = [self._listing.lines[line - 1][1] for frame, line in frames if frame.f_code.co_filename == _FILE_NAME]
        step = steps[-1] if steps else None
        return WorldError(str(error), step.span if step else None, error.hint or (step.hint if step else None))


class Routine:
    """Code for `nodes` that also checks the assertions under `also`, and works in blocks along `level`.

    With `table`, it gives a stage whose results are the nodes over those levels. Otherwise it gives their values.
    """

    def __init__(self, nodes: Sequence[Node], also: Sequence[Node], level: Level | None, table: Levels | None) -> None:
        check_switches()
        self._nodes, self._level, self._table = nodes, level, table
        self._roots = [*also, *nodes, *in_order(table or ())]
        self._everything = postorder(self._roots, dependencies)
        read = [node for node in self._everything if type(node) in (Parameter, Take)]
        self.params = tuple(dict.fromkeys([node.name for node in read if isinstance(node, Parameter)]))
        # What is prepared for one set of params may be as large as the tables that it reads.
        is_large = any(len(it.array.entries) > _LARGE_TABLE for it in read if isinstance(it, Take))
        self._for_numbers = lru_cache(maxsize=2 if is_large else 64)(self._prepare)
        self._for_proven = lru_cache(maxsize=16)(self._compile)

    def prepared(self, values: Values) -> tuple[Callable[[Any], Any], Code]:
        """The function of a seed, with these params in place, and the code that it comes from."""
        return self._for_numbers(tuple(map(values.__getitem__, self.params)))

    def readable(self, values: Values, imports: dict[Any, str]) -> Code:
        """Code to be read, which is right for these params and any `n`. What it calls is added to `imports`."""
        known = {name: value for name, value in values.items() if name != "n"}
        return self._compile(proven_nodes(self._everything, known), imports)

    @in_bulk
    def _prepare(self, numbers: tuple[float, ...]) -> tuple[Callable[[Any], Any], Code]:
        values = dict(zip(self.params, numbers, strict=True))
        code = self._for_proven(proven_nodes(self._everything, values))
        try:
            return code.prepare(values), code
        except CannotSample as error:
            raise code.located(error) from None

    def _compile(self, proven: frozenset[Node], imports: dict[Any, str] | None = None) -> Code:
        b, table = translate(self._roots, self._everything, proven, for_reading=imports is not None), self._table
        outputs = (
            [b.broadcast(b[it], it.levels) for it in self._nodes] if table is None else b.columns(self._nodes, table)
        )
        rows = None if table is None else b.rows(table)
        required = [rows, *b.checks] if rows else b.checks
        b.assemble_tapes()
        schedule = Schedule(required, close_cycles([*required, *outputs])[len(required) :], self._level, table)
        return Code(Emitter(schedule, rows, {} if imports is None else imports).listing)
