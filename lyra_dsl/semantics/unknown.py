"""The errors for names and functions that mean nothing, with a guess at what was meant."""

from collections.abc import Collection

from lyra_dsl.diagnostics import WorldError, did_you_mean
from lyra_dsl.semantics import foreign
from lyra_dsl.semantics.names import SymbolTable
from lyra_dsl.semantics.shapes import column_name
from lyra_dsl.syntax import tree as s
from lyra_dsl.syntax.tree import QUESTIONS


def unknown_name(name: s.Name, names: SymbolTable, local: Collection[str]) -> WorldError:
    word = name.name
    if word in names.functions:
        return WorldError(f"`{word}` is a function", name.span, f"call it, as in `{word}(x)`")
    if word in names.estimators:
        message = f"`{word}` is an estimator, which has a value only in a sample"
        return WorldError(message, name.span, f"write `Limit[{word}]`")
    if word in names.models:
        return WorldError(f"`{word}` is a model", name.span, f"write `coef({word}, treat)` or `predict({word})`")
    if word in names.truths:
        hint = f"a param can hold its value, as in `{word}_value: {word}`"
        return WorldError(f"`{word}` is a truth, which can't be used here", name.span, hint)
    stem = word.rstrip("0123456789")
    if stem != word and _is_vector(stem, names) and word == column_name(stem, (int(word[len(stem) :]),)):
        return WorldError(f"unknown name `{word}`", name.span, f"a component is written `{stem}[{word[len(stem) :]}]`")
    if qualified := next((each for each in names.declared if each.endswith(f".{word}")), None):
        return WorldError(f"unknown name `{word}`", name.span, f"did you mean `{qualified}`?")
    known = [*names.declared, *local, *names.truths, *names.estimators, "pi", "inf", "true", "false", "missing"]
    return WorldError(f"unknown name `{word}`", name.span, foreign.for_value(word) or did_you_mean(word, known))


def _is_vector(name: str, names: SymbolTable) -> bool:
    entry = names.params.get(name) or next(iter(names.variables.get(name, ())), None)
    return entry is not None and bool(entry.ranges)


def unknown_function(call: s.Call, names: SymbolTable, truth: str | None) -> WorldError:
    word, span, builtins = call.callee_name, call.callee.span, names.built_ins
    if word in names.truths and word not in names.declared:
        if word == truth:
            return WorldError(f"the truth `{word}` calls itself", span)
        return WorldError(f"`{word}` is a truth, which can't be used here", span)
    if word in names.declared and word not in QUESTIONS:
        # With several arguments, as in `beta(2, 5)`, it can't be a product.
        other = did_you_mean(word, builtins) if len(call.args) > 1 or call.keywords else None
        return WorldError(f"`{word}` is not a function", span, other or f"to multiply, write `{word}*(...)`")
    if word in QUESTIONS:
        return WorldError(f"unknown function `{word}`", span, f"use square brackets: `{word}[...]`")
    known = [*builtins, *names.functions, *(names.variables if call.keywords else ())]
    hint = foreign.for_call(word, call, builtins) or did_you_mean(word, known)
    return WorldError(f"unknown function `{word}`", span, hint)
