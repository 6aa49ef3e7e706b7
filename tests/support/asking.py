"""One-line worlds and questions, for the oracle's tests."""

import math
from itertools import pairwise

from scipy import integrate, stats

import lyra_dsl


def world_of(equations, head=""):
    """`equations` are separated by semicolons."""
    lines = "".join(f"  {equation.strip()}\n" for equation in equations.split(";"))
    return lyra_dsl.loads(f"{head}\noutcomes:\n{lines}")


def ask(equations, question, head="", **options):
    return world_of(equations, head).ground_truth(**options).eval(question)


def normal_mean(function, *cuts):
    """E[function(z)], by QUADPACK between the cuts."""
    edges = sorted({-12, -4, 0, 4, 12, *cuts})
    parts = [
        integrate.quad(lambda z: function(z) * stats.norm.pdf(z), low, high, epsabs=0, epsrel=1e-12)[0]
        for low, high in pairwise(edges)
    ]
    return math.fsum(parts)
