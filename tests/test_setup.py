"""How the Makefile makes .venv. The Pythons are scripts, so nothing is installed."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PIP = ".venv/bin/pip3.14"
pytestmark = pytest.mark.skipif(not shutil.which("make"), reason="needs make")


def script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


@pytest.fixture
def make(tmp_path):
    """Runs make on a machine whose `python3.14` is a shim that fails, and whose compiler accepts anything."""
    for name in ("Makefile", ".python-version"):
        shutil.copy(ROOT / name, tmp_path)
    script(tmp_path / "shims/python3.14", "exit 127")
    for tool in ("cat", "dirname", "rm"):
        (tmp_path / "shims" / tool).symlink_to(shutil.which(tool))

    def run(*settings):
        command = [shutil.which("make"), PIP, "CXX=true", *settings]
        path = f"{tmp_path / 'shims'}:{tmp_path / 'later'}"
        return subprocess.run(command, cwd=tmp_path, env={"PATH": path}, capture_output=True, text=True)

    return run


def test_python_is_found_behind_a_broken_shim_and_replaces_an_old_environment(make, tmp_path):
    script(tmp_path / "later/python3", f'exec "{sys.executable}" "$@"')
    script(tmp_path / ".venv/bin/python", "exit 1")
    for name in ("pyvenv.cfg", "bin/pip", ".installed"):
        (tmp_path / ".venv" / name).touch()
    assert make().returncode == 0
    assert (tmp_path / PIP).exists()
    assert not (tmp_path / ".venv/.installed").exists()


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ([], "needs Python 3.14, and none was found"),
        (["PYTHON=false"], "false is not that"),
        ([f"PYTHON={sys.executable}", "CXX=absent"], "needs a C++ compiler"),
    ],
)
def test_what_is_missing_gets_one_short_message(make, tmp_path, settings, advice):
    result = make(*settings)
    assert result.returncode != 0
    assert advice in result.stderr
    assert len(result.stderr.splitlines()) == 3  # the last is make's own
    assert not (tmp_path / ".venv").exists()
