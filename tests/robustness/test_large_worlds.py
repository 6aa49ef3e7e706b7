"""Past a limit comes a quick refusal. Below the limits, work grows in step with the world."""

import json
import subprocess
import sys

import pytest
from support.commands import lyra, saved


def lines(template, count):
    return "".join(f"  {template.format(k=k, next=k + 1)}\n" for k in range(count))


def total(template, count):
    return " + ".join(template.format(k=k) for k in range(count))


X = "covariates:\n  x: Normal(0, 1)\n"
WIDE = "covariates:\n  x[1..3000]: Normal(0, 1)\n"
DOUBLING = "functions:\n  f0(v): sin(v)\n" + lines("f{next}(v): f{k}(v + 1)*f{k}(v + 2)", 10)
NESTED = "levels:\n  a: 100\n  b: {within: a, size: k}\noutcomes:\n  y per b: Normal(0, 1)\n"
PAST_A_LIMIT = {
    "vector": ("outcomes:\n  x[1..1e6]: 1", "100,000"),
    "matrix": ("params:\n  S: ar1(0.5, 1e5)\noutcomes:\n  y: S[0, 0]", "1,000,000"),
    "ranges": (f"{X}  y: sum(sum(x*j*k for j in 1..1e4) for k in 1..1e4)", "1,000,000"),
    "vectors": ("outcomes:\n" + lines("x{k}_[1..1e5]: Normal(0, 1)", 50), "1,000,000"),
    "calls": (f"{DOUBLING}{X}  y: {total('f10(x*{k})', 2000)}", "5,000,000"),
    "sums in a vector": (f"{WIDE}  y[j in 1..3000]: sum(sin(x*j))", "5,000,000"),
    "twins": (f"{X}  y: x^2\ntruth:\n  t: sum(E[y(x=j)] for j in 1..5000)", "1,000 twins"),
    "truths": (
        f"{X}truth:\n  t0(a): a\n{lines('t{next}(a): t{k}(2*a) + t{k}(2*a + 1)', 40)}",
        "5,000 points",
    ),
    "n": (f"n: 1e13\n{X}", "1,000,000,000,000"),
    "crossing": (
        "levels: {a: 1e7, b: 1e7}\nlatent:\n  z per a, b: Normal(0, 1)\noutcomes:\n  y: max(z, by=a)",
        "1,000,000,000,000",
    ),
    "rows": (f"n: 1e9\n{X}", "memory"),
    "random sizes": (f"{NESTED}  k per a: Poisson(9e9)", "memory"),
}

UNDER_CAPS = """
import json, resource, sys
import lyra_dsl
resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
for text in json.load(sys.stdin):
    try:
        lyra_dsl.loads(text).columns(seed=1)
        print("no refusal")
    except lyra_dsl.WorldError as error:
        print(error.diagnostics[0].message)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory with setrlimit")
def test_past_a_limit_comes_a_refusal_within_caps_on_memory_and_work():
    texts = json.dumps([text for text, _ in PAST_A_LIMIT.values()])
    answers = subprocess.check_output([sys.executable, "-c", UNDER_CAPS], input=texts, text=True).splitlines()
    pairs = zip(PAST_A_LIMIT.items(), answers, strict=True)
    assert {name: answer for (name, (_, limit)), answer in pairs if limit not in answer} == {}


# Each gives `z`, whose mean is 1.
SHAPES = {
    "variables": lambda k: lines("v{k}: Normal(1, 1)", 2 * k) + "  z: v0\n",
    "chain": lambda k: f"  v0: Normal(1, 1)\n{lines('v{next}: v{k} + Normal(0, 1)', k)}  z: v{k}\n",
    "sum": lambda k: f"  x[0..{k - 1}]: Normal(0, 1)\n  z: ({total('x[{k}]^2', k)})/{k}\n",
    "covariates": lambda k: f"  x[1..{5 * k}]: Normal(1, 1)\n  z: mean(x)\n",
}
TRIAL = "assignment:\n  treat: Bernoulli(0.5)\noutcomes:\n  y: z*treat\ntruth:\n  ate: E[y(treat=1) - y(treat=0)]\n"


def calls_to_compile(shape, size, folder):
    world, calls = saved(folder, f"covariates:\n{SHAPES[shape](size)}{TRIAL}"), 0

    def count(*_):
        nonlocal calls
        calls += 1

    sys.setprofile(count)
    try:
        result = lyra("compile", world, "--json", "-o", folder / "sampler.py")
    finally:
        sys.setprofile(None)
    assert json.loads(result.stdout)["truth"]["ate"]["value"] == pytest.approx(1)
    return calls


@pytest.mark.parametrize("shape", SHAPES)
def test_ten_times_the_size_takes_ten_times_the_work(shape, tmp_path):
    calls_to_compile(shape, 2, tmp_path)  # imports
    assert calls_to_compile(shape, 100, tmp_path) < 12 * calls_to_compile(shape, 10, tmp_path)
