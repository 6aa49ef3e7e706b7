"""Every command that writes, meeting a full disk, Ctrl-C or a closed pipe."""

import os
import resource
import subprocess
from pathlib import Path

import pytest
from support.commands import LINEAR, PROGRAM, lyra, saved

CERTIFY = "certify w.yaml -e ols -j 1 -n 50 -R 20 --json"
WRITERS = [
    "compile w.yaml -o out.py",
    "sample w.yaml -o out.csv",
    "sample w.yaml -o out.parquet",
    "report w.yaml -o out.html",
    "report w.yaml --latex -o out.tex",
    "check --pin w.yaml",
    "new fresh",
    f"{CERTIFY} --report out.html",
    f"{CERTIFY} --out runs",
]
PRINTERS = ["compile l0", "truth l0 --json", "report l0 --latex", "check l0"]  # by Rich, print and bytes


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture
def earlier(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    saved(".", LINEAR)
    for suffix in ("py", "csv", "parquet", "html", "tex"):
        saved(".", "old", f"out.{suffix}")
    return contents()


@pytest.mark.parametrize("command", WRITERS)
def test_ctrl_c_at_the_last_moment_changes_no_file(command, earlier, monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Path, "replace", interrupted)
    lyra(*command.split(), exits=130)
    assert contents() == earlier


@pytest.mark.parametrize("command", WRITERS)
def test_a_full_disk_changes_no_file(command, earlier):
    import matplotlib.font_manager  # noqa: F401 (it writes a cache when first imported)

    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, usual[1]))
    try:
        result = lyra(*command.split(), exits=2)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert "File too large" in result.stderr
    assert contents() == earlier


@pytest.mark.parametrize("command", PRINTERS)
def test_a_closed_pipe_ends_quietly(command):
    reading, writing = os.pipe()
    os.close(reading)
    result = subprocess.run([*PROGRAM, *command.split()], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (result.returncode, result.stderr) == (141, b"")


@pytest.mark.parametrize("command", ["compile w.yaml -o", "report w.yaml -o", f"{CERTIFY} --report"])
def test_no_output_replaces_the_world(command, earlier):
    lyra(*command.split(), "w.yaml", exits=2)
    assert contents() == earlier


@pytest.mark.parametrize("command", ["sample l0 -n 100 --seed 1", "report l0 --latex", "schema", "list", "--help"])
def test_unbuffered_output_to_a_full_disk_is_a_failure(command, tmp_path):
    with (tmp_path / "out").open("wb") as file:
        result = subprocess.run(
            [*PROGRAM, *command.split()],
            stdout=file,
            stderr=subprocess.PIPE,
            env={**os.environ, "PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1"},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
        )
    assert result.returncode == 2
    assert result.stderr.endswith(b"error: standard output: File too large\n")


@pytest.mark.parametrize(
    ("command", "name"),
    [
        *[("compile", name) for name in ("s.R", "out.csv", "out.html", "truths.json", "-", "")],
        *[("report", name) for name in ("out.py", "r.pdf", "-", "")],
        *[("report --latex", name) for name in ("out.html", "r.pdf")],
        *[("sample", name) for name in ("out.py", "s.tsv", "s.csv.gz", "-", "")],
    ],
)
def test_no_file_gets_contents_that_belie_its_name(command, name, earlier):
    assert "must name a" in lyra(*command.split(), "w.yaml", "-o", name, exits=2).stderr
    assert contents() == earlier
