"""The nearest name, for hints."""

from collections.abc import Iterable
from difflib import get_close_matches

_MOST_COMPARED = 200  # comparing is slow, and a world may have thousands of names and as many typos
_LONGEST = 100

# Ours, and what R, NumPy, SciPy, Stan and spreadsheets call it.
_ELSEWHERE = {
    "Normal(mean, sd)": "rnorm randn norm gauss gaussian normal standard_normal",
    "LogNormal(meanlog, sdlog)": "rlnorm lognorm",
    "Uniform(low, high)": "runif rand unif uniform",
    "Exponential(rate=...)": "rexp expon",
    "Gamma(shape, scale=...)": "rgamma",
    "Beta(a, b)": "rbeta",
    "StudentT(df)": "rt standard_t student_t",
    "Weibull(shape, scale)": "rweibull weibull_min",
    "Logistic(loc, scale)": "rlogis",
    "Bernoulli(p)": "rbern rbernoulli bern",
    "Binomial(trials, p)": "rbinom binom",
    "Poisson(rate)": "rpois pois",
    "NegBinomial(mean, size)": "rnbinom nbinom negative_binomial negativebinomial",
    "DiscreteUniform(low, high)": "randint randbetween",
    "MVNormal(mean, cov)": "mvrnorm rmvnorm multivariate_normal multi_normal",
    "sigmoid(x)": "plogis expit inv_logit invlogit",
    "logit(p)": "qlogis",
    "Phi(z)": "pnorm ndtr",
    "quantile(Normal(0, 1), p)": "qnorm ndtri",
    "log(x)": "ln",
    "log(x)/log(10)": "log10",
    "log(x)/log(2)": "log2",
    "x^y": "pow",
    "max(a, b)": "pmax maximum",
    "min(a, b)": "pmin minimum",
    "ceil(x)": "ceiling",
    "a if condition else b": "ifelse if_else np.where",
}
_OURS = {theirs: ours for ours, spellings in _ELSEWHERE.items() for theirs in spellings.split()}
_PACKAGES = ("np.", "numpy.", "math.", "scipy.", "stats.", "special.", "random.", "rng.")


def did_you_mean(name: str, known: Iterable[str]) -> str | None:
    """A hint for an unknown name: one of `known` that is spelled much like it, or our word for another language's."""
    by_folded = {candidate.casefold(): candidate for candidate in known if candidate != name}
    folded = name.casefold()
    bare = folded.removesuffix(".rvs").rpartition(".")[2] if folded.startswith(_PACKAGES) else folded
    if bare in by_folded:
        return f"did you mean `{by_folded[bare]}`?"
    if ours := _OURS.get(folded) or _OURS.get(bare):
        return f"in a world, that is written `{ours}`"
    nearest = get_close_matches(bare, _shortlist(bare, list(by_folded)), n=1) if len(bare) <= _LONGEST else []
    return f"did you mean `{by_folded[nearest[0]]}`?" if nearest else None


def _shortlist(name: str, candidates: list[str]) -> list[str]:
    if len(candidates) <= _MOST_COMPARED:
        return candidates
    # One slip leaves one half of a name as it was.
    half = len(name) // 2
    head, tail = name[:half], name[half + 1 :]
    return [other for other in candidates if other.startswith(head) or other.endswith(tail)][:_MOST_COMPARED]
