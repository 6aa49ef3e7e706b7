"""Runs every example in the manual.

A `yaml` block that starts with `# name.yaml` becomes that file, and one that starts with `# ...` is a fragment. Any
other must load. A `python` block that starts with `# name.py` becomes that file, and any other is run. In `sh` blocks,
the lines that start with `lyra` are run, and `# exits N` gives the status expected of one. In the tutorial, a `text`
block is the output of the command before it.
"""

import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest

import lyra_dsl
from lyra_dsl.cli import compile_main, main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def run_command(line, monkeypatch, capsys):
    words = shlex.split(line, comments=True)
    words, redirected = (words[:-2], words[-1]) if words[-2:-1] == [">"] else (words, None)
    expected = re.search(r"# exits (\d)", line)
    monkeypatch.setattr(sys, "argv", words)
    capsys.readouterr()
    try:
        status = (compile_main if words[0] == "lyra-compile" else main)()
    except SystemExit as stop:
        status = stop.code
    printed = capsys.readouterr()
    assert (status or 0) == (int(expected[1]) if expected else 0), f"{line}\n{printed.out}{printed.err}"
    if redirected:
        Path(redirected).write_text(printed.out, encoding="utf-8")
    return printed.out


def wording(output):
    """Without the numbers, whose last digits differ between processors."""
    return re.sub(r"-?\d[\d.e-]*", "0", output).split()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    namespace = {"__name__": "__main__"}
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S):
        if named := re.match(r"# ([\w/.-]+\.(?:yaml|py))\b", code):
            Path(named[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(named[1]).write_text(code, encoding="utf-8")
        elif language == "yaml" and not code.startswith("# ..."):
            assert len(lyra_dsl.loads(code).sample(seed=1)) > 0
        elif language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        elif language == "sh":
            for line in code.replace("\\\n", " ").splitlines():
                if line.startswith("lyra"):
                    printed = run_command(line, monkeypatch, capsys)
        elif language == "text" and page.name == "tutorial.md":
            assert wording(code) == wording(printed)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.S)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_library_page_is_current():
    written = runpy.run_path(str(ROOT / "docs" / "library.py"))["page"]()
    assert (ROOT / "docs" / "library.md").read_text(encoding="utf-8") == written + "\n"
