"""Closed forms as sympy expressions, tidied and written in the language."""

from decimal import Decimal
from types import SimpleNamespace
from typing import Any

import sympy
from sympy.printing.precedence import PRECEDENCE
from sympy.printing.str import StrPrinter

from lyra_dsl.library import FUNCTIONS
from lyra_dsl.library.evaluate import as_float
from lyra_dsl.model import Node
from lyra_dsl.model.walk import postorder

# Written out, a shared graph can be exponentially long.
_LONGEST = 600
_WORTH_TIDYING = 120
_LONGEST_NUMBER = 100

_OPAQUE = ("Phi", "phi", "probit", "round", "gamma_below", "gamma_above", "beta_below", "where", "flag", "ceil")
_NAMED = {name: sympy.Function(name) for name in (*_OPAQUE, "min", "max", "sigmoid", "logit")}
_SYMPY = SimpleNamespace(
    **vars(sympy)
    | _NAMED
    | {
        "Min": _NAMED["min"],
        "Max": _NAMED["max"],
        "ceiling": _NAMED["ceil"],
        "phi": lambda x: sympy.exp(-(x**2) / 2) / sympy.sqrt(2 * sympy.pi),
        "log1p": lambda x: sympy.log(1 + x),
        "expm1": lambda x: sympy.exp(x) - 1,
    }
)
_COMPARISONS = {"lt": "<", "eq": "=="}


def write_formula(root: Node) -> str | None:
    """None where the formula would be too long to read."""
    order = postorder([root])
    lengths: dict[Node, int] = {}
    for node in order:
        lengths[node] = min(1 + sum(lengths[arg] for arg in node.args), 2 * _LONGEST)
    if lengths[root] > _LONGEST:
        return None
    known: dict[Node, Any] = {}
    for node in order:
        known[node] = _expression(node, [known[arg] for arg in node.args])
    spellings = [known[root]]
    if lengths[root] <= _WORTH_TIDYING and all(_is_low_power(node) for node in order):
        expanded = sympy.expand(known[root], power_exp=False, log=False)
        spellings += [expanded, sympy.powsimp(sympy.factor_terms(sympy.expand_power_exp(expanded)), combine="exp")]
    shortest = str(min(map(_Printer().doprint, spellings), key=len))
    is_plain_number = not known[root].free_symbols
    return None if is_plain_number and len(shortest) > _LONGEST_NUMBER else shortest


def _is_low_power(node: Node) -> bool:
    return node.op != "pow" or node.args[1].op != "const" or abs(node.args[1].data) <= 4


def _expression(node: Node, args: list[Any]) -> Any:
    if node.op == "const":
        is_long = isinstance(node.data, float) or node.data.denominator > 10**15
        return sympy.Float(as_float(node.data)) if is_long else sympy.Rational(node.data)
    if node.op in ("param", "argument"):
        return sympy.Symbol(node.data.name)
    if node.op in _COMPARISONS:
        return _NAMED["flag"](args[0], sympy.Symbol(_COMPARISONS[node.op]))
    if node.op == "pow" and all(arg.is_number for arg in args) and not _is_simple_power(*args):
        return sympy.Pow(*[arg.evalf(15) for arg in args])
    symbolic = FUNCTIONS[node.op].symbolic if node.op in FUNCTIONS and node.op not in ("sigmoid", "logit") else None
    if symbolic:
        return symbolic(_SYMPY, *args)
    return sympy.Function(f"{node.data.law}_{node.op}" if hasattr(node.data, "law") else node.op)(*args)


def _is_simple_power(base: Any, exponent: Any) -> bool:
    """sympy would factor a long number to take its root, and work out a tower of powers in full."""
    return bool(abs(exponent) < 8 and all(abs(r.p * r.q) < 10**9 for r in base.atoms(sympy.Rational)))


class _Printer(StrPrinter):  # type: ignore[misc]
    def _print_Function(self, expr: Any) -> str:
        name, args = expr.func.__name__, [self._print(arg) for arg in expr.args]
        if name == "flag":
            return self._comparison(expr.args[0], args[1])
        if name == "where":
            return f"({args[1]} if {args[0]} else {args[2]})"
        return f"{'abs' if name == 'Abs' else name}({', '.join(args)})"

    def _comparison(self, gap: Any, relation: str) -> str:
        left = sympy.Add(*[term for term in sympy.Add.make_args(gap) if not term.could_extract_minus_sign()])
        right = left - gap
        if left.is_number:
            left, right, relation = right, left, relation.replace("<", ">")
        return f"({self._print(left)} {relation} {self._print(right)})"

    def _as_ordered_terms(self, expr: Any, order: str | None = None) -> list[Any]:
        """A difference reads best with what is added first."""
        terms = super()._as_ordered_terms(expr, order)
        first = next((term for term in terms if not term.could_extract_minus_sign()), terms[0])
        return [first, *[term for term in terms if term is not first]]

    def _print_Float(self, expr: Any) -> str:
        return repr(float(expr))

    def _print_Rational(self, expr: Any) -> str:
        return _decimal(expr) or f"{expr.p}/{expr.q}"

    def _print_Mul(self, expr: Any) -> str:
        rational, rest = expr.as_coeff_Mul()
        if (
            rational.is_Rational
            and (abs(rational.p) != 1 or rational.q > 2 or expr.is_polynomial())
            and (decimal := _decimal(rational))
        ):
            written = self.parenthesize(rest, PRECEDENCE["Mul"], strict=True)
            return decimal + (written[1:] if written.startswith("1/") else f"*{written}")
        return str(super()._print_Mul(expr))

    def _print_Exp1(self, _: Any) -> str:
        return "exp(1)"

    def _print_Infinity(self, _: Any) -> str:
        return "inf"

    def _print_NegativeInfinity(self, _: Any) -> str:
        return "-inf"


def _decimal(rational: Any) -> str | None:
    """As the user would have written it, where that is a decimal."""
    if rational.q > 10**15:
        return repr(float(rational))
    return None if rational.q == 1 or 10**15 % rational.q else f"{Decimal(rational.p) / Decimal(rational.q):f}"
