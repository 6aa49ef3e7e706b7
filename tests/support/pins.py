"""Reads a world's `expect` section without the compiler, and holds a truth to it."""

import yaml

METHODS = ["exact", "quadrature", "monte_carlo"]


def read_spec(path):
    return yaml.load(path.read_text(encoding="utf-8"), yaml.BaseLoader)


def read_pins(path):
    """Each pinned name, with its value and the tolerance written beside it, if any."""
    parts = {name: text.partition("+-") for name, text in read_spec(path)["expect"].items()}
    return {name: (float(value), float(within) if within else None) for name, (value, _, within) in parts.items()}


def assert_truth(truth, value, within=None, weakest="monte_carlo"):
    assert METHODS.index(truth.method) <= METHODS.index(weakest), f"answered by {truth.method}"
    slack = within or 1e-8 * abs(value) or 1e-12
    if truth.method == "monte_carlo":
        slack += 4 * truth.error
    assert abs(truth.value - value) <= slack, f"{truth.value!r} ± {truth.error:.2g} should be {value!r}"
