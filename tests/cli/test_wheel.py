"""The wheel must hold everything, since an editable install hides what it lacks."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]


def test_the_wheel_compiles_a_built_in_in_an_empty_folder(tmp_path):
    source, site, empty = tmp_path / "source", tmp_path / "site", tmp_path / "empty"
    for folder in ("lyra_dsl", "grammar", "worlds"):
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__"))
    wanted = {path.relative_to(source).as_posix().removeprefix("lyra_dsl/") for path in source.rglob("*.*")}
    for file in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / file, source)
    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "wheel", "--no-deps", "--no-build-isolation", "--no-index", source], cwd=tmp_path, check=True)
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert wanted <= {name.removeprefix("lyra_dsl/") for name in archive.namelist()}

    subprocess.run([*pip, "install", "--no-deps", "--no-index", "--no-compile", "--target", site, wheel], check=True)
    empty.mkdir()
    options = {"cwd": empty, "env": {**os.environ, "PYTHONPATH": str(site)}, "text": True}
    assert "0.10436647" in subprocess.check_output([site / "bin" / "lyra-compile", "binary"], **options)
    script = "import lyra_dsl.worlds as worlds; print(worlds.__file__)"
    assert subprocess.check_output([sys.executable, "-c", script], **options).startswith(str(site))
