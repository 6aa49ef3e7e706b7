"""Canonical sums, products and powers.

A product is a rational, then distinct powers in a fixed order. A sum is a rational, then distinct products. Every
rewrite holds wherever the original is valid, and zero times anything is zero, as in a branch that is not chosen.
"""

import math
from fractions import Fraction

from lyra_dsl.library import LAWS
from lyra_dsl.model import ONE, ZERO, Kind, Node, Number, const, make
from lyra_dsl.oracle.algebra.noise import digest

MINUS_ONE, HALF = const(-1), const(0.5)

# Longer sums stay nested, or a chain of n variables would cost n^2. `linear` sees through them.
_SHORT_SUM = 8
# Longer rationals are rounded to half as many bits, still far beyond a float's.
_RATIONAL_BITS = 512


def number(value: Number) -> Node:
    if isinstance(value, Fraction) and value.denominator.bit_length() > _RATIONAL_BITS:
        scale = Fraction(2) ** (_RATIONAL_BITS // 2 + value.denominator.bit_length() - value.numerator.bit_length())
        value = round(value * scale) / scale if scale.numerator.bit_length() < 8 * _RATIONAL_BITS else 0
    return const(value)


def is_whole(node: Node) -> bool:
    return node.op == "const" and isinstance(node.data, int)


def factors_of(node: Node) -> tuple[Node, ...]:
    return node.args if node.op == "mul" else (node,)


def terms_of(node: Node) -> tuple[Node, ...]:
    return node.args if node.op == "add" else (node,)


def split_rational(node: Node) -> tuple[Number, Node]:
    if node.op == "const":
        return node.data, ONE
    if node.op == "mul" and node.args[0].op == "const":
        return node.args[0].data, node.args[1] if len(node.args) == 2 else make("mul", *node.args[1:])
    return 1, node


def split_power(node: Node) -> tuple[Node, Node]:
    return (node.args[0], node.args[1]) if node.op == "pow" else (node, ONE)


def _scaled(rational: Number, rest: Node) -> Node:
    if rest is ONE:
        return number(rational)
    return rest if rational == 1 else make("mul", number(rational), *factors_of(rest))


def add(*terms: Node) -> Node:
    terms = tuple([term for term in terms if term is not ZERO])
    if len(terms) < 2:
        return terms[0] if terms else ZERO
    weights: dict[Node, Number] = {}
    for term in terms:
        for part in term.args if term.op == "add" and len(term.args) <= _SHORT_SUM else (term,):
            rational, rest = split_rational(part)
            weights[rest] = weights[rest] + rational if rest in weights else rational
    constant = weights.pop(ONE, 0)
    if isinstance(constant, float):
        return const(constant)
    parts = [_scaled(weights[rest], rest) for rest in sorted(weights, key=digest) if weights[rest]]
    if constant or not parts:
        parts.insert(0, number(constant))
    return parts[0] if len(parts) == 1 else make("add", *parts)


def negate(node: Node) -> Node:
    return mul(MINUS_ONE, node)


def subtract(left: Node, right: Node) -> Node:
    return add(left, negate(right))


def divide(top: Node, bottom: Node) -> Node:
    return mul(top, power(bottom, MINUS_ONE))


def mul(*factors: Node) -> Node:
    factors = tuple([factor for factor in factors if factor is not ONE])
    if len(factors) < 2:
        return factors[0] if factors else ONE
    if ZERO in factors:
        return ZERO
    rational: Number = 1
    by_base: dict[Node | None, list[Node]] = {}
    for factor in factors:
        for part in factors_of(factor):
            if part.op == "const":
                rational = part.data if rational == 1 else rational * part.data
            else:
                by_base.setdefault(None if part.op == "exp" else split_power(part)[0], []).append(part)
    parts = [alike[0] if len(alike) == 1 else _merge(base, alike) for base, alike in by_base.items()]
    if any(part.op in ("const", "mul") for part in parts):
        return mul(number(rational), *parts)
    if any(part.op == "not" and part.args[0] in by_base for part in parts):
        return ZERO
    if len(parts) == 1 and parts[0].op == "add" and len(parts[0].args) <= _SHORT_SUM // 2 and math.inf != abs(rational):
        return add(*[mul(number(rational), term) for term in parts[0].args])
    parts.sort(key=digest)
    if rational != 1 or not parts:
        parts.insert(0, number(rational))
    return parts[0] if len(parts) == 1 else make("mul", *parts)


def _merge(base: Node | None, alike: list[Node]) -> Node:
    if base is None:
        return exp(add(*[part.args[0] for part in alike]))
    if base.kind == Kind.FLAG and base in alike:
        return base  # it may be the guard of its own other powers, as in `y/b if b else 0`
    exponents = [split_power(part)[1] for part in alike]
    total = add(*exponents)
    merged = power(base, total)
    may_vanish = total.op != "const" or (total.data <= 0 and any(e.op != "const" or e.data > 0 for e in exponents))
    if base.varies and may_vanish and not is_positive(base):
        # Where p is 0, p * (1/p) is zero times something, and not 1.
        return mul(merged, make("not", make("eq", base, ZERO)))
    return merged


def power(base: Node, exponent: Node) -> Node:
    if exponent is ZERO or base is ONE:
        return ONE
    if exponent is ONE or (base.kind == Kind.FLAG and exponent.op == "const" and exponent.data > 0):
        return base
    if base.op == "const":
        return _power_of_number(base, exponent)
    if base.op == "exp":
        return exp(mul(base.args[0], exponent))
    if base.op == "pow":
        inner, first = base.args
        if is_whole(exponent) or is_positive(inner) or (first.op == "const" and first.data % 2 != 0):
            return power(inner, mul(first, exponent))
    if base.op == "mul":
        free = [part for part in base.args if is_whole(exponent) or is_positive(part)]
        if free:
            rest = mul(*[part for part in base.args if part not in free])
            return mul(power(rest, exponent), *[power(part, exponent) for part in free])
    return make("pow", base, exponent)


def _power_of_number(base: Node, exponent: Node) -> Node:
    value, times = base.data, exponent.data
    if exponent.op == "const" and not isinstance(times, float):
        if value == math.inf:
            return base if times > 0 else ZERO
        if value and not isinstance(value, float):
            bits = max(value.numerator.bit_length(), value.denominator.bit_length())
            if isinstance(times, int) and abs(times) * bits <= 8 * _RATIONAL_BITS:
                return number(Fraction(value) ** times)
            if times.denominator == 2 and value > 0:
                root = Fraction(math.isqrt(value.numerator), math.isqrt(value.denominator))
                if root * root == value:
                    return power(const(root), const(times.numerator))
    return make("pow", base, exponent)


def exp(argument: Node) -> Node:
    if argument is ZERO:
        return ONE
    if argument.op == "const" and abs(argument.data) == math.inf:
        return argument if argument.data > 0 else ZERO
    for term in terms_of(argument):
        rational, rest = split_rational(term)
        if rest.op == "log" and -4 <= rational <= 4:
            return mul(power(rest.args[0], const(rational)), exp(subtract(argument, term)))
    return make("exp", argument)


def log(argument: Node) -> Node:
    if argument is ONE:
        return ZERO
    for factor in factors_of(argument):
        if factor.op == "exp":
            return add(factor.args[0], log(mul(*[other for other in factors_of(argument) if other is not factor])))
    return make("log", argument)


def is_positive(node: Node, depth: int = 4) -> bool:
    """Whether the node's form alone shows it to be above zero with probability one."""
    match node.op:
        case "const":
            return bool(node.data > 0)
        case "exp" | "sigmoid" | "Phi" | "phi" | "cosh" | "pi":
            return True
        case "draw":
            law = LAWS[node.data.law]
            return not law.discrete and law.support(*node.args)[0] == 0
        case "pow":
            return depth > 0 and is_positive(node.args[0], depth - 1)
        case "add" | "mul":
            return depth > 0 and all(is_positive(arg, depth - 1) for arg in node.args)
    return False
