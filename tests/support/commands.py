"""Running `lyra`, and a small world to run it on."""

import sys
from pathlib import Path

from typer.testing import CliRunner

from lyra_dsl.cli.app import lyra as application

PROGRAM = [sys.executable, "-m", "lyra_dsl.cli"]

LINEAR = """\
params:
  effect: 2
covariates:
  x: Normal(0, 1)
assignment:
  treat: Bernoulli(0.5)
outcomes:
  y: x + effect*treat + Normal(0, 1)
truth:
  ate: E[y(treat=1) - y(treat=0)]
"""


def lyra(*arguments, exits=0):
    result = CliRunner().invoke(application, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == exits, result.output
    return result


def saved(folder, text, name="w.yaml"):
    path = Path(folder, name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path
