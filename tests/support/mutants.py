"""Worlds and expressions whose words are swapped at random. They still parse, so they get past reading."""

import re

ATOM = re.compile(r"(?<![\w.])(?:[A-Za-z]\w*|\d+(?:\.\d+)?)(?![\w.:])")
STRANGERS = [
    "0", "-1", "0.5", "inf", "n", "all", "missing", "true", '"a"', "[]", "[1, 2]", "[[1, 0], [0, 1]]", '["a", "b"]',
    "[j for j in 1..2]", "ar1(0.5, 2)", "Normal(0, 1)", "Dirichlet([1, 1])", "Complete(0.5)", "Categorical([1])",
    "E[@]", "Var[@ | @]", "Quantile[@, @]", "@[@]", "@[0..1]", "@(@=@)", "(@ if @ else @)", "actual(@)", "(@ and @)",
    "lag(@, default=@)", "mean(@, by=@)", "rank(@, by=[@, @])", "count(@, by=@)", "sum(@)", "dot(@, @)", "Choice(@)",
    "1e300", "1e-320", "1/0", "@/@", "@%@", "log(@)", "exp(@)", "-@", "Gamma(@, scale=@)", "NegBinomial(@, @)",
    "Choice(@, weights=@)", "MVNormal(@, @)", "Complete(@, by=@)", "cdf(Poisson(@), @)", "@^@", "(@ == @)", "@(@)",
]  # fmt: skip


def expression(words, rng):
    return re.sub("@", lambda _: rng.choice(words), rng.choice([*STRANGERS, *"@" * 10]))


def mutated(text, rng):
    text = re.sub(r"#.*", "", text).partition("expect:")[0]
    atoms = list(ATOM.finditer(text))
    values = [atom for atom in atoms if ":" in text[text.rfind("\n", 0, atom.start()) : atom.start()]]
    for atom in sorted(rng.sample(values, min(len(values), rng.choice([1, 1, 2]))), key=lambda atom: -atom.start()):
        word = expression([value[0] for value in values], rng)
        text = text[: atom.start()] + word + text[atom.end() :]
    return text
