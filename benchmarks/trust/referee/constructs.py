"""Which of the language's constructs a truth rests on. Two have met where one compared truth rests on both."""

from collections.abc import Iterator
from itertools import combinations

from benchmarks.trust.referee import tree as t
from benchmarks.trust.referee import writing
from benchmarks.trust.referee.reference.laws import DISCRETE

_OF_LEVELS = (
    *("nested level", "crossed levels", "levels of one size", "random size", "picks", "id as a number", "Choice"),
    *("lookup", "lookup by a value", "by a level", "by ids", "lag", "feedback"),
)
CONSTRUCTS = (
    *("no levels", *_OF_LEVELS, "per all", "rare shock", "Complete", "continuous draw", "copula", "branch", "tie"),
    *("sum or count", "mean or sd", "min or max", "rank", "percentile", "by all", "by a value", "nested aggregate"),
    *("twin", "nested twin", "shifted twin", "twin in an equation", "actual", "arms", "population value in a setting"),
    *("population value", "condition", "Var", "Quantile", "conditioned argument", "free argument", "called by row"),
    *("vector", "function", "solve", "component"),
)
Pair = tuple[str, str]
_SUMMARIES = {name: group for group in ("sum or count", "mean or sd", "min or max") for name in group.split(" or ")}


def pairs(constructs: set[str]) -> set[Pair]:
    return set(combinations(sorted(constructs), 2))


POSSIBLE_PAIRS = pairs(set(CONSTRUCTS)).difference(*[pairs({"no levels", each}) for each in _OF_LEVELS])


def beneath(world: t.World, truth: str) -> set[str]:
    exprs, names = world.cone([], [truth])
    found = {construct for expr in exprs for construct in _of_expression(world, expr)}
    found |= {construct for name in names for construct in _of_entry(world, name)}
    return found | {"no levels"} if world.is_flat else found


def _holds(exprs: tuple[t.Expr, ...], *kinds: type) -> bool:
    return any(isinstance(part, kinds) for expr in exprs for part in expr.walk())


def _of_entry(world: t.World, name: str) -> Iterator[str]:
    found: dict[str, object] = {}
    if level := world.levels.get(name):
        found = {
            "nested level": level.within,
            "levels of one size": name != "g" and name != t.ROW and isinstance(level.size, t.Param),
            "random size": level.size and world.is_ragged([name]),
            "picks": level.choose,
        }
    elif variable := world.variables.get(name):
        parts = [part for each in variable.equations for part in each.walk()]
        found = {
            "crossed levels": len(world.finest(variable.per)) > 1,
            "per all": not variable.per and _holds(variable.equations, t.Draw),
            "feedback": name in world.cone([part for part in parts if isinstance(part, t.Lag)])[1],
            "twin in an equation": _holds(variable.equations, t.Twin),
            "population value": _holds(variable.equations, t.Question),
            "arms": variable.arms_of,
            "vector": variable.length,
            "component": writing.is_component(world, name),
        }
    elif truth := world.truths.get(name):
        given = [world.has_rows(argument) for argument in truth.arguments]
        found = {"conditioned argument": any(given), "free argument": not all(given)}
    elif param := world.params.get(name):
        found = {"solve": isinstance(param, t.Solved), "population value": isinstance(param, t.Expr)}
    return (construct for construct, is_there in found.items() if is_there)


def _of_expression(world: t.World, expr: t.Expr) -> Iterator[str]:
    named = {t.Choice: "Choice", t.Complete: "Complete", t.Copula: "copula", t.Lag: "lag", t.Lookup: "lookup"}
    named |= {t.Twin: "twin", t.Actual: "actual", t.Call: "function", t.TruthCall: "called by row"}
    found: dict[str, object] = {named[type(expr)]: True} if type(expr) in named else {}
    match expr:
        case t.Op(name):
            found["branch"], found["tie"] = name in ("if", "index"), name in ("==", "!=", "<=", ">=")
            found["id as a number"] = name not in ("if", "index") and any(isinstance(arg, t.Id) for arg in expr.args)
        case t.Draw(law):
            found["continuous draw"] = law not in DISCRETE
            found["rare shock"] = law == "Bernoulli" and 0 < getattr(expr.args[0], "value", 1) < 0.05
        case t.Lookup():
            found["lookup by a value"] = _holds(tuple(world.cone(expr.args[1:])[0]), t.Draw, t.Complete)
        case t.Aggregate(how):
            found[_SUMMARIES.get(how, how)], found["by all"] = True, len(expr.args) == 1
            found["nested aggregate"] = _holds(tuple(world.cone(expr.args[:1])[0]), t.Aggregate)
            for item in expr.args[1:]:
                found["by a level" if isinstance(item, t.Id) else "by ids" if world.held(item) else "by a value"] = True
        case t.Setting(name):
            found["nested twin"] = _holds(expr.args, t.Twin)
            found["shifted twin"] = any(isinstance(part, t.Ref) and part.name == name for part in expr.walk())
            found["population value in a setting"] = _holds(expr.args, t.Question)
        case t.Question(how):
            found[how], found["condition"] = how in ("Var", "Quantile"), len(expr.args) > 1
    return (construct for construct, is_there in found.items() if is_there)
