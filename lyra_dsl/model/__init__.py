"""The graph that a world compiles to."""

from lyra_dsl.model.node import ONE, ZERO, Kind, Node, Number, Operand, const, make
from lyra_dsl.model.operations import op_bits
from lyra_dsl.model.world import Column, Estimand, Model, Param, Pin, Table, Values, Variable

__all__ = [
    "ONE",
    "ZERO",
    "Column",
    "Estimand",
    "Kind",
    "Model",
    "Node",
    "Number",
    "Operand",
    "Param",
    "Pin",
    "Table",
    "Values",
    "Variable",
    "const",
    "make",
    "op_bits",
]
