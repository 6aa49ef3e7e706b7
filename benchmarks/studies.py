"""Whole studies under the defaults, against hand-batched NumPy and against loops in R. A cost is one replication's."""

import shutil
import subprocess
from collections.abc import Iterator
from functools import partial

import lyra_dsl
from benchmarks.commands import run
from benchmarks.handwritten import studies as by_hand
from benchmarks.measure import Jobs, Row, race, time_once

R, _SIZES = 5000, (100, 500, 2000)
_ROWS, _ROWS_OF_A_COMMAND = 20_000_000, 50_000_000  # in a whole study
_BY_HAND = "NumPy, batched by hand"
_SHARED = "studies, against a script that shares its draws"
_IN_R = 300  # replications, which are enough to time
_COX = """
name: cox
params: {beta: 0.4}
covariates:
  x[0..2]: Normal(0, 1)
assignment:
  treat: Bernoulli(0.5)
latent:
  T: Exponential(rate=0.2*exp(0.8*x[0] - 0.5*x[1] - beta*treat))
outcomes:
  time: min(T, 5)
  event: T <= 5
roles: {outcome: time, event: event}
truth: {log_hr: -beta}
"""
# Prints the seconds for one replication of each loop, drawing included.
_R_LOOPS = f"""
suppressMessages(library(survival)); n <- 500
draw <- function() cbind(matrix(rnorm(3 * n), n), rbinom(n, 1, 0.5))
flags <- function(x) rbinom(n, 1, plogis(-0.4 + x %*% c(0.8, -0.5, 0, 0.5)))
times <- function(x) {{ t <- rexp(n, 0.2 * exp(x %*% c(0.8, -0.5, 0, -0.4))); Surv(pmin(t, 5), t <= 5) }}
last <- function(b, v) c(tail(b, 1), sqrt(v[length(v)]))
loops <- list(
  function(x) {{ f <- glm(flags(x) ~ x, binomial); last(coef(f), vcov(f)) }},
  function(x) {{ f <- glm.fit(cbind(1, x), flags(x), family = binomial()); last(f$coefficients, chol2inv(f$R)) }},
  function(x) {{ f <- coxph(times(x) ~ x); last(coef(f), vcov(f)) }},
  function(x) {{
    f <- coxph.fit(x, times(x), NULL, NULL, NULL, coxph.control(), NULL, "efron", NULL, resid = FALSE)
    last(f$coefficients, f$var)
  }}
)
for (fit in loops) {{
  replicate(20, fit(draw()))
  cat(system.time(replicate({_IN_R}, fit(draw())))[["elapsed"]] / {_IN_R}, "")
}}
"""


def _betas(count: int) -> list[float]:
    return [(50 + step) / 100 for step in range(count)]


def _study(world: object, estimator: str, n: int, scenarios: int, replications: int = R) -> None:
    """With all that a study does: compiling, each scenario's truth, and the measures."""
    from lyra_dsl.harness import run_study

    run_study(world, estimator, replications, n=n, grid={"beta": _betas(scenarios)}, progress=False).records()


def _row(group: str, name: str, n: int, scenarios: int, times: tuple[float, float]) -> Row:
    what = f"{name}, n = {n:,}, {scenarios} × {R:,} replications"
    return Row(
        group, what, _BY_HAND, times[0] / (scenarios * R), times[1] / (scenarios * R), None if group == _SHARED else 2
    )


def _in_python(name: str) -> Iterator[Row]:
    for n in _SIZES:
        many = _ROWS // (n * R)
        for group, count in (("studies", many), (_SHARED, many), ("studies of one scenario", 1)):
            script = partial(by_hand.study, by_hand.ESTIMATORS[name], n, R, _betas(count), group == _SHARED)
            yield _row(group, name, n, count, race(script, partial(_study, "binary", name, n, count), budget=0))


def _as_command(name: str, n: int, count: int) -> Row:
    run("lyra", "--version")  # compiles the sources
    betas = ",".join(map(str, _betas(count)))
    script = partial(run, "python", by_hand.__file__, name, str(n), str(R), betas)
    options = f"-e {name} -n {n} -R {R} --grid beta={betas} --require failures<{R}"  # so that no verdict fails it
    command = partial(run, "lyra", "certify", "binary", *options.split())
    return _row("studies, whole commands", name, n, count, (time_once(script), time_once(command)))


def _as_commands(name: str) -> Iterator[Row]:
    return (_as_command(name, n, _ROWS_OF_A_COMMAND // (n * R)) for n in _SIZES)


def _grid() -> Iterator[Row]:
    for n, replications in ((100, R), (500, 1000)):
        one, grid = (partial(_study, "binary", "ols", n, count, 100 * replications // count) for count in (1, 100))
        what = f"ols, n = {n}, 100 × {replications:,} replications"
        yield Row("grids", what, "as many in one scenario", *race(one, grid, budget=0), 1 / 1.2)


def _against_r() -> Iterator[Row]:
    if shutil.which("Rscript"):
        printed = subprocess.run(["Rscript", "-"], input=_R_LOOPS, capture_output=True, text=True, check=True).stdout
        loops, count = iter(map(float, printed.split())), _ROWS // (500 * R)
        for name, world, function in (("logistic", "binary", "glm"), ("cox", lyra_dsl.loads(_COX), "coxph")):
            _study(world, name, 500, 1, 10)  # the imports
            cost = time_once(partial(_study, world, name, 500, count)) / (count * R)
            for rival, target in ((function, 40), (f"{function}.fit", 5)):
                yield Row("studies against R", f"{name}, n = 500", f"a loop of {rival}", next(loops), cost, target)


def jobs() -> Jobs:
    found: Jobs = {f"studies/python/{name}": partial(_in_python, name) for name in by_hand.ESTIMATORS}
    found |= {f"studies/command/{name}": partial(_as_commands, name) for name in by_hand.ESTIMATORS}
    found["studies/command/long"] = lambda: [_as_command("ols", 500, 100)]
    return found | {"studies/grid": _grid, "studies/R": _against_r}
