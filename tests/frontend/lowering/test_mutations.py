"""Worlds whose words are swapped at random still parse, so they reach every corner of lowering."""

import contextlib
import random
import re
from pathlib import Path

import pytest
from support.lowering import lowered

from lyra_dsl.diagnostics import WorldError

TESTS = Path(__file__).parents[2]
WORLDS = [path for path in TESTS.glob("cases/**/*.yaml") if path.parent.name != "refuse" and path.stem != "wide"]
ATOM = re.compile(r"(?<![\w.])(?:[A-Za-z]\w*|\d+(?:\.\d+)?)(?![\w.:])")
STRANGERS = [
    "0", "-1", "0.5", "inf", "n", "all", "missing", "true", '"a"', "[]", "[1, 2]", "[[1, 0], [0, 1]]", '["a", "b"]',
    "[j for j in 1..2]", "ar1(0.5, 2)", "Normal(0, 1)", "Dirichlet([1, 1])", "Complete(0.5)", "Categorical([1])",
    "E[@]", "Var[@ | @]", "Quantile[@, @]", "@[@]", "@[0..1]", "@(@=@)", "(@ if @ else @)", "actual(@)", "(@ and @)",
    "lag(@, default=@)", "mean(@, by=@)", "rank(@, by=[@, @])", "count(@, by=@)", "sum(@)", "dot(@, @)", "Choice(@)",
    "Choice(@, weights=@)", "MVNormal(@, @)", "Complete(@, by=@)", "cdf(Poisson(@), @)", "@^@", "(@ == @)", "@(@)",
]  # fmt: skip


def mutated(text, rng):
    text = re.sub(r"#.*", "", text).partition("expect:")[0]
    atoms = list(ATOM.finditer(text))
    values = [atom for atom in atoms if ":" in text[text.rfind("\n", 0, atom.start()) : atom.start()]]
    for atom in sorted(rng.sample(values, min(len(values), rng.choice([1, 1, 2]))), key=lambda atom: -atom.start()):
        word = re.sub("@", lambda _: rng.choice(values)[0], rng.choice([*STRANGERS, *"@" * 10]))
        text = text[: atom.start()] + word + text[atom.end() :]
    return text


@pytest.mark.parametrize("seed", range(4))
def test_every_mutant_is_a_world_or_a_located_error(seed):
    rng = random.Random(seed)
    texts = [path.read_text(encoding="utf-8") for path in sorted(WORLDS)]
    refusals = 0
    for _ in range(100):
        try:
            program = lowered(mutated(rng.choice(texts), rng))
        except WorldError as error:
            refusals += 1
            assert all(found.span for found in error.diagnostics)
            continue
        with contextlib.suppress(WorldError):
            program.table(do={rng.choice(list(program.model.variables)): 1})
    assert 0 < refusals < 100
